"""What an algorithm is asked to do, in positions of one group, and what it has to work with."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...models.base import Floats, Ints
from ...models.collective import Kind


class Span(NamedTuple):
    """Positions that differ only in the digit `position // stride % radix`."""

    stride: int
    radix: int

    def covers(self, low: int, high: int) -> bool:
        return low % self.stride == 0 and self.stride * self.radix % high == 0


@dataclass(frozen=True, eq=False)
class Slot:
    """One port at each position. It joins positions of the same `part`, if that is not negative.

    The links of one entry of `links` are wired alike and act as one; the entries serve different
    nodes.
    """

    links: tuple[tuple[int, ...], ...]
    part: Ints
    bytes_per_us: float
    latency_us: float
    dark_us: float
    duplex: bool
    local: bool

    @cached_property
    def span(self) -> Span | None:
        """The digit that the parts run along, if they are that regular."""
        first, own = np.flatnonzero(self.part == self.part[0]), np.arange(len(self.part))
        if self.part.min() < 0 or len(first) < 2 or len(own) % (first[1] * len(first)):
            return None
        stride, radix = int(first[1]), len(first)
        lowest = own - own // stride % radix * stride
        same = np.array_equal(self.part, self.part[lowest])
        return Span(stride, radix) if same and len(set(self.part)) * radix == len(own) else None

    @property
    def is_whole(self) -> bool:
        return self.span == (1, len(self.part))


class Demand(NamedTuple):
    """Elements to move between pairs of different positions."""

    source: Ints
    destination: Ints
    elements: Ints

    def matrix(self, positions: int) -> Floats:
        matrix = np.zeros((positions, positions))
        matrix[self.source, self.destination] = self.elements
        return matrix


@dataclass(frozen=True, eq=False)
class Task:
    kind: Kind
    positions: int
    elements: int
    element_bytes: int
    slots: tuple[Slot, ...]
    root: int = 0
    listed: Demand | None = None  # of alltoallv and sendrecv
    effort: float = 1.0  # scales every search
    searches: dict[object, Any] = field(default_factory=dict)  # shared by the tasks of a job

    @property
    def block(self) -> float:
        """The elements of one position's block."""
        return self.elements / self.positions

    @property
    def passes(self) -> int:
        return 2 if self.kind == "allreduce" else 1

    @cached_property
    def rates(self) -> Floats:
        """Each slot's elements per microsecond."""
        return np.array([slot.bytes_per_us / self.element_bytes for slot in self.slots])

    @cached_property
    def latency_us(self) -> float:
        return max(slot.latency_us for slot in self.slots)

    @cached_property
    def dark_us(self) -> float:
        return max(slot.dark_us for slot in self.slots)

    @cached_property
    def is_plain(self) -> bool:
        """Whether every slot can hold any circuit."""
        return all(slot.is_whole and not slot.duplex for slot in self.slots)

    @cached_property
    def demand(self) -> Demand:
        if self.listed:
            return self.listed
        source, destination = np.nonzero(~np.eye(self.positions, dtype=bool))
        block, larger = divmod(self.elements, self.positions)
        elements = block + (destination < larger)
        return Demand(source[elements > 0], destination[elements > 0], elements[elements > 0])

    def on(self, slots: list[Slot]) -> "Task":
        return replace(self, slots=tuple(slots))

    def without_stragglers(self) -> list["Task"]:
        """The task itself, and without the switches that are worst in one respect or another."""
        choices = [self.slots]
        switches = [slot for slot in self.slots if not slot.local]
        for burdens in zip(
            *((-s.bytes_per_us, s.latency_us, s.dark_us) for s in switches), strict=True
        ):
            if min(burdens) < max(burdens):
                worst = [
                    slot for slot, own in zip(switches, burdens, strict=True) if own == max(burdens)
                ]
                choices.append(tuple(slot for slot in self.slots if slot not in worst))
        return [self.on(list(slots)) for slots in dict.fromkeys(choices)]

    def of_size(self, elements: int) -> "Task":
        listed = self.listed and self.listed._replace(
            elements=np.full(len(self.listed.source), elements)
        )
        return replace(self, elements=elements, listed=listed)

    def steady(self) -> "Task":
        """As if the switches could not be changed."""
        return self.on([slot if slot.local else replace(slot, dark_us=1e12) for slot in self.slots])

    def bundled(self, most: int) -> "Task":
        """With slots that are wired alike joined up, until there are about `most`."""
        if len(self.slots) <= most:
            return self
        alike: dict[object, list[Slot]] = {}
        for slot in self.slots:
            alike.setdefault(
                (slot.part.tobytes(), slot.duplex, slot.local, len(slot.links)), []
            ).append(slot)
        bundles = []
        for slots in alike.values():
            count = max(1, len(slots) * most // len(self.slots))
            bundles += [_bundle(slots[first::count]) for first in range(count)]
        return self.on(bundles)


def _bundle(slots: list[Slot]) -> Slot:
    return replace(
        slots[0],
        links=tuple(sum(alike, ()) for alike in zip(*(slot.links for slot in slots), strict=True)),
        bytes_per_us=sum(slot.bytes_per_us for slot in slots),
        latency_us=max(slot.latency_us for slot in slots),
        dark_us=max(slot.dark_us for slot in slots),
    )
