"""What a flow asks of one position, before hops are cut into pieces."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ...models.base import Floats, Ints
from ..verifier.reading import Hops


class Work(NamedTuple):
    """A local copy or reduction, due at a time in the schedule."""

    time_us: float
    type: Literal["copy", "reduce"]
    ranges: Ints
    sources: Ints


@dataclass
class Program:
    sends: list[Ints]  # by hop
    receives: list[Ints]
    work: list[Work] = field(default_factory=list)


class Regions(NamedTuple):
    """Stretches of scratch memory, the same on every position, and when each is in use."""

    elements: Ints
    from_us: Floats
    until_us: Floats


class Programmer(ABC):
    def __init__(self, hops: Hops) -> None:
        self.hops = hops

    @abstractmethod
    def regions(self) -> Regions: ...

    @abstractmethod
    def program(self, position: int) -> Program: ...

    @property
    def offsets(self) -> Ints:
        return self._layout[0]

    @property
    def scratch_elements(self) -> int:
        return self._layout[1]

    @cached_property
    def _layout(self) -> tuple[Ints, int]:
        """Put each region, in order of first use, into the lowest gap that holds it."""
        elements, from_us, until_us = (column.tolist() for column in self.regions())
        offsets, peak = [0] * len(elements), 0
        live: list[tuple[int, int, float]] = []
        for region in np.argsort(from_us, kind="stable").tolist():
            if not (size := elements[region]):
                continue
            live = sorted(entry for entry in live if entry[2] > from_us[region])
            offset = 0
            for begin, end, _ in live:
                if begin - offset >= size:
                    break
                offset = end
            live.append((offset, offset + size, until_us[region]))
            offsets[region], peak = offset, max(peak, offset + size)
        return np.array(offsets, np.int64), peak


def block_lengths(elements: int, blocks: int) -> Ints:
    """The first blocks take one element more, where they do not come out even."""
    return elements // blocks + (np.arange(blocks) < elements % blocks)
