"""The planned calls, put together from what each rank's plan says of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from ..protocol import REDUCING, Hello, Place, Shape, SlotPart


@dataclass(frozen=True)
class Span:
    """A slot's first and last piece on one switch."""

    first: Place
    last: Place


@dataclass(eq=False)
class Slot:
    key: str
    parts: dict[int, SlotPart]
    iteration: int = 0
    """The first iteration in which the slot is neither granted nor skipped."""
    running: dict[int, set[int]] = field(default_factory=dict)
    """For each granted iteration, the ranks that have not finished it."""
    evictions: int = 0

    def __post_init__(self) -> None:
        part = next(iter(self.parts.values()))
        self.collective, self.shape = part.collective, part.shape
        self.room = sum(sum(part.shape.sizes) for part in self.parts.values())
        places: dict[int | None, list[Place]] = defaultdict(list)
        for part in self.parts.values():
            for place in part.places:
                places[place.switch].append(place)
        piece = attrgetter("piece")
        self.spans = {
            switch: Span(min(own, key=piece), max(own, key=piece)) for switch, own in places.items()
        }

    def is_for(self, shape: Shape) -> bool:
        """Pieces are cut between planned elements, so a reduction's own must fit inside those."""
        own = self.shape
        whole = own.family not in REDUCING or own.element_bytes % shape.element_bytes == 0
        return own.family == shape.family and own.root == shape.root and whole

    def has_room(self, shapes: dict[int, Shape]) -> bool:
        return all(
            size <= room
            for rank, shape in shapes.items()
            for size, room in zip(shape.sizes, self.parts[rank].shape.sizes, strict=True)
        )

    def holds_up(self, other: "Slot", iteration: int, changing: Collection[int]) -> bool:
        """Whether `other` cannot end this iteration until this slot's next one is settled."""
        shares_ports = not self.parts.keys().isdisjoint(other.parts)
        for switch in self.spans.keys() & other.spans.keys():
            first, last = self.spans[switch].first, other.spans[switch].last
            if shares_ports and (self.iteration, first.piece) < (iteration, last.piece):
                return True
            settings = (self.iteration, first.setting or 0), (iteration, last.setting or 0)
            if switch in changing and settings[0] < settings[1]:
                return True
        return False


def gather_slots(hellos: Iterable[Hello]) -> dict[str, Slot]:
    """The slots that all their members can run."""
    parts: dict[str, dict[int, SlotPart]] = defaultdict(dict)
    for hello in hellos:
        for part in hello.slots:
            parts[part.key][hello.rank] = part
    slots = (Slot(key, own) for key, own in parts.items())
    return {slot.key: slot for slot in slots if slot.parts.keys() == set(slot.shape.members)}
