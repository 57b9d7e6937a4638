"""An algorithm, worked out for one task: its hops, and the blocks that they carry."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from ...models.base import Ints
from ...models.flows import AnyFlow
from .task import Slot, Task


class Hop(NamedTuple):
    """Each position sends to its peer. With no slot, the scheduler picks the links."""

    peers: Ints
    round: int
    slot: Slot | None = None


class Blocks(Protocol):
    """Which elements take which hops."""

    def loads(self, hops: list[Hop]) -> Ints:
        """For each hop, the most elements that any position sends."""

    def renumbered(self, numbers: Ints) -> Self:
        """With hop `h` called `numbers[h]`. The last of the numbers stands for no hop."""

    def in_chunks(self, chunks: int, hops: int) -> Self | None:
        """Cut into chunks, chunk `c` taking the hops from `c * hops` on."""

    def resized(self, task: Task) -> Self:
        """For a task that differs only in size."""

    def needs(self) -> Iterable[tuple[int, int]] | None:
        """Pairs of an earlier hop and one that needs its data; None for all of the round before."""

    def flow(self) -> AnyFlow: ...


@dataclass(frozen=True, eq=False)
class Design:
    """Hops are listed in the order in which each slot runs them."""

    name: str
    hops: list[Hop]
    elements: list[int]
    after: list[tuple[int, ...]]
    blocks: Blocks

    @cached_property
    def flow(self) -> AnyFlow:
        return self.blocks.flow()


class Candidate(NamedTuple):
    """A design not yet built. The estimate errs on the quick side; `build` may find it fails."""

    name: str
    estimate_us: float
    build: Callable[[], Design | None]


Family: TypeAlias = Callable[[Task], Iterable[Candidate]]


def design(name: str, hops: list[Hop], blocks: Blocks, in_turn: bool = False) -> Design:
    """Size the hops and drop the empty ones. `in_turn` makes each round wait for the one before."""
    hops, elements, blocks = _without_empty(hops, blocks)
    needs = None if in_turn else blocks.needs()
    if needs is not None:
        earlier: list[list[int]] = [[] for _ in hops]
        for before, later in needs:
            earlier[later].append(before)
        return Design(name, hops, elements, list(map(tuple, earlier)), blocks)
    after: list[tuple[int, ...]] = []
    first = 0
    for index, hop in enumerate(hops):
        if hop.round == hops[first].round:
            after.append(after[first] if index else ())
        else:
            after.append(tuple(range(first, index)))
            first = index
    return Design(name, hops, elements, after, blocks)


def _without_empty(hops: list[Hop], blocks: Blocks) -> tuple[list[Hop], list[int], Blocks]:
    loads = blocks.loads(hops)
    used = loads > 0
    if not used.all():
        blocks = blocks.renumbered(np.append(np.where(used, np.cumsum(used) - 1, -1), -1))
    return [hop for hop, keep in zip(hops, used, strict=True) if keep], loads[used].tolist(), blocks


def resized(whole: Design, task: Task) -> Design:
    blocks = whole.blocks.resized(task)
    elements = np.maximum(blocks.loads(whole.hops), 1).tolist()
    return Design(whole.name, whole.hops, elements, whole.after, blocks)


def in_chunks(whole: Design, chunks: int, overlapped: bool) -> Design | None:
    """Run the design on one chunk after another.

    Overlapped, a chunk enters each run of rounds on the same slots as the one before leaves it,
    which keeps unlike links busy together. Otherwise it waits, which saves scratch memory.
    """
    count = len(whole.hops)
    blocks = whole.blocks.in_chunks(chunks, count)
    if blocks is None:
        return None
    rounds = whole.hops[-1].round + 1
    phases = _phases(whole.hops) if overlapped else [0] * count
    order = sorted(
        range(chunks * count), key=lambda n: (n // count + phases[n % count], -(n // count), n)
    )
    number = np.append(np.argsort(order), -1)
    awaited = {before for after in whole.after for before in after}
    last = () if overlapped else tuple(hop - count for hop in range(count) if hop not in awaited)
    hops, after = [], []
    for chunk, index in (divmod(n, count) for n in order):
        hops.append(whole.hops[index]._replace(round=chunk * rounds + whole.hops[index].round))
        before = whole.after[index] or (last if chunk else ())
        after.append(tuple(int(number[chunk * count + hop]) for hop in before))
    blocks = blocks.renumbered(number)
    elements = np.maximum(blocks.loads(hops), 1).tolist()
    return Design(f"{whole.name} in {chunks} chunks", hops, elements, after, blocks)


def _phases(hops: list[Hop]) -> list[int]:
    """Counts how often the design has moved between servers' links and switches."""
    phases = [0]
    for before, hop in pairwise(hops):
        moved = bool(before.slot and hop.slot and before.slot.local != hop.slot.local)
        phases.append(phases[-1] + (moved and hop.round != before.round))
    return phases


def even_lanes(elements: int, lanes: int) -> Ints:
    return np.diff(np.arange(lanes + 1) * elements // lanes)
