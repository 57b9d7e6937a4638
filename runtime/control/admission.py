"""Which calls run on the plan. One decision serves all ranks, so they never part ways."""

import asyncio
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from operator import attrgetter

from ..protocol import NOT_PLANNED, Decline, Grant, Offer, Shape, Skip, ToRank
from .slots import Slot

# A call that is held up each time waits half as long each time, and now and then in full again.
_FULL_PATIENCE_EVERY = 256
_TURN = attrgetter("iteration", "collective")


@dataclass
class _Queue:
    """The slots of one group in planned order, and how many calls in a row have missed theirs."""

    slots: list[Slot] = field(default_factory=list)
    misses: int = 0


class Admission:
    def __init__(
        self,
        slots: dict[str, Slot],
        changing: Collection[int],
        patience_s: float | None,
        tell: Callable[[int, ToRank], None],
        on_skip: Callable[[], None],
    ) -> None:
        self._slots, self._changing, self._patience_s = slots, changing, patience_s
        self._tell, self._on_skip = tell, on_skip
        self._queues: dict[tuple[bool, tuple[int, ...]], _Queue] = defaultdict(_Queue)
        for slot in sorted(slots.values(), key=_TURN):
            self._queue(slot.shape).slots.append(slot)
        self.running: dict[tuple[Slot, int], asyncio.TimerHandle | None] = {}
        self._evicted_for: set[tuple[Slot, int]] = set()

    def decide(self, offers: dict[int, Offer]) -> None:
        """Answer one call, given the offer of each of its ranks."""
        first = next(iter(offers.values()))
        queue = self._queue(first.shape)
        is_routed = first.shape.family == "alltoall"
        if first.collective is not None:
            due = [slot for slot in queue.slots if slot.collective == first.collective]
        elif queue.misses and not is_routed:
            due = list(queue.slots)  # the place is lost, and the call's size tells it best
        else:
            due = queue.slots[: queue.misses + 1]
        alike = [slot for slot in due if slot.is_for(first.shape)]
        usable = all(offer.usable for offer in offers.values())
        # A receive buffer may be larger than its message.
        callers = first.shape.members[:1] if first.shape.family == "pair" else offers
        shapes = {rank: offers[rank].shape for rank in callers}
        if usable and (fitting := [slot for slot in alike if slot.has_room(shapes)]):
            slot = fitting[-1] if is_routed else min(fitting, key=lambda slot: slot.room)
            for passed in due[: due.index(slot)]:
                self._skip(passed)
            queue.misses = 0
            self._grant(slot, offers)
        else:
            cause = "larger than planned" if alike else _mismatch(first.shape, queue.slots)
            self.decline(offers, cause if usable else "unsupported datatype or reduction")
            queue.misses = min(queue.misses + 1, len(queue.slots))
        self._skip_missed()

    def decline(self, offers: dict[int, Offer], cause: str) -> None:
        for rank, offer in offers.items():
            self._tell(rank, Decline(number=offer.number, cause=cause))

    def finish(self, rank: int, key: str, iteration: int) -> None:
        slot = self._slots[key]
        slot.running[iteration].remove(rank)
        if not slot.running[iteration]:
            del slot.running[iteration]
            if timer := self.running.pop((slot, iteration)):
                timer.cancel()
            slot.evictions = slot.evictions + 1 if (slot, iteration) in self._evicted_for else 0
            self._evicted_for.discard((slot, iteration))

    def _grant(self, slot: Slot, offers: dict[int, Offer]) -> None:
        iteration, sent = slot.iteration, offers[slot.shape.members[0]]
        slot.running[iteration] = set(offers)
        self._advance(slot)
        size = sent.shape.sizes[0] if slot.shape.family == "pair" else 0
        for rank, offer in offers.items():
            grant = Grant(
                number=offer.number, slot=slot.key, iteration=iteration, size=size, tag=sent.tag
            )
            self._tell(rank, grant)
        timer = None
        if self._patience_s is not None:
            delay_s = self._patience_s / 2 ** (slot.evictions % _FULL_PATIENCE_EVERY)
            timer = asyncio.get_running_loop().call_later(delay_s, self._evict, slot, iteration)
        self.running[slot, iteration] = timer

    def _evict(self, waiting: Slot, iteration: int) -> None:
        """The calls planned ahead of this one have not come, and may be waiting for it."""
        for slot in self._slots.values():
            while slot.holds_up(waiting, iteration, self._changing):
                self._evicted_for.add((waiting, iteration))
                self._skip(slot)

    def _skip_missed(self) -> None:
        """A slot whose call took the packet network keeps no other call waiting."""
        for queue in self._queues.values():
            while queue.misses and any(
                slot.holds_up(*run, self._changing)
                for slot in queue.slots[: queue.misses]
                for run in self.running
            ):
                self._skip(queue.slots[0])

    def _skip(self, slot: Slot) -> None:
        queue = self._queue(slot.shape)
        if queue.misses and slot is queue.slots[0]:
            queue.misses -= 1
        self._advance(slot)
        for rank in slot.parts:
            self._tell(rank, Skip(slot=slot.key))
        self._on_skip()

    def _advance(self, slot: Slot) -> None:
        slots = self._queue(slot.shape).slots
        slots.remove(slot)
        slot.iteration += 1
        insort(slots, slot, key=_TURN)

    def _queue(self, shape: Shape) -> _Queue:
        return self._queues[shape.family == "pair", shape.members]


def _mismatch(shape: Shape, slots: list[Slot]) -> str:
    """Why no slot that is due is for this call."""
    if any(slot.is_for(shape) for slot in slots):
        return "out of order"
    if any((slot.shape.family, slot.shape.root) == (shape.family, shape.root) for slot in slots):
        return "wider than the planned dtype"
    return NOT_PLANNED
