"""Puts together the offers that different ranks made for one call."""

import asyncio
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import TypeAlias

from ..errors import RunError
from ..protocol import Offer, Shape
from .admission import Admission

Stream: TypeAlias = tuple[str, tuple[int, ...]]
"""A channel and the members of its calls."""

_BYPASSED = "mixed with other point-to-point calls"
_EARLY = "sent long before its receive"
_SIZED_BY_RANK = ("alltoall", "sendrecv", "custom")


@dataclass(eq=False)
class _End:
    """A send or a receive that waits for its other end."""

    rank: int
    offer: Offer
    declined: bool = False


class Matching:
    def __init__(self, admission: Admission, patience_s: float | None) -> None:
        self._admission, self._patience_s = admission, patience_s
        self._collectives: dict[Stream, dict[int, deque[Offer]]] = defaultdict(dict)
        self._ends: dict[Stream, list[_End]] = defaultdict(list)
        self._bypassing: set[tuple[str, int]] = set()
        self._gone: set[int] = set()

    def offer(self, rank: int, offer: Offer) -> None:
        stream = offer.channel, offer.shape.members
        if offer.shape.family == "pair":
            self._offer_end(stream, _End(rank, offer))
        else:
            self._offer_collective(stream, rank, offer)
        if self._gone:
            self._check_nobody_waits_in_vain()

    def bypass(self, rank: int, channel: str) -> None:
        self._bypassing.add((channel, rank))
        for stream in [s for s in self._ends if s[0] == channel and rank in s[1]]:
            for end in self._ends.pop(stream):
                self._decline(end, _BYPASSED)

    def leave(self, rank: int) -> None:
        self._gone.add(rank)
        self._check_nobody_waits_in_vain()

    def _offer_collective(self, stream: Stream, rank: int, offer: Offer) -> None:
        waiting = self._collectives[stream]
        waiting.setdefault(rank, deque()).append(offer)
        if len(waiting) < len(offer.shape.members):
            return
        offers = {member: waiting[member].popleft() for member in offer.shape.members}
        for member in [member for member, later in waiting.items() if not later]:
            del waiting[member]
        if not waiting:
            del self._collectives[stream]
        if all(own.usable for own in offers.values()):
            _check_agreement({member: own.shape for member, own in offers.items()})
        self._admission.decide(offers)

    def _offer_end(self, stream: Stream, end: _End) -> None:
        channel, (sender, receiver) = stream
        if {(channel, sender), (channel, receiver)} & self._bypassing:
            self._decline(end, _BYPASSED)
            return
        waiting = self._ends[stream]
        for other in waiting:
            send, receive = (end, other) if end.rank == sender else (other, end)
            if other.rank != end.rank and receive.offer.tag in (None, send.offer.tag):
                waiting.remove(other)
                if not waiting:
                    del self._ends[stream]
                self._join(send, receive)
                return
        waiting.append(end)
        if end.offer.eager and self._patience_s is not None:
            asyncio.get_running_loop().call_later(self._patience_s, self._release, stream, end)

    def _join(self, send: _End, receive: _End) -> None:
        if send.declined:
            self._decline(receive, _EARLY)
            return
        (size,), (room,) = send.offer.shape.sizes, receive.offer.shape.sizes
        if size > room and send.offer.usable and receive.offer.usable:
            raise RunError(f"rank {send.rank} sent {size} bytes, rank {receive.rank} takes {room}")
        self._admission.decide({send.rank: send.offer, receive.rank: receive.offer})

    def _release(self, stream: Stream, send: _End) -> None:
        """It stays in the queue, so that its receive is sent to the packet network as well."""
        if send in self._ends.get(stream, ()):
            self._decline(send, _EARLY)

    def _decline(self, end: _End, cause: str) -> None:
        if not end.declined:
            end.declined = True
            self._admission.decline({end.rank: end.offer}, cause)

    def _check_nobody_waits_in_vain(self) -> None:
        calls = [
            (rank, offers[0])
            for waiting in self._collectives.values()
            for rank, offers in waiting.items()
        ]
        ends = (end for waiting in self._ends.values() for end in waiting)
        calls += [(end.rank, end.offer) for end in ends if not end.declined]
        for rank, offer in calls:
            for gone in self._gone.intersection(offer.shape.members) - {rank}:
                raise RunError(f"rank {gone} has left, but rank {rank} still has a call with it")


def _check_agreement(shapes: dict[int, Shape]) -> None:
    (first, expected), count = next(iter(shapes.items())), len(shapes)
    for rank, shape in shapes.items():
        same_sizes = shape.sizes == expected.sizes or shape.family in _SIZED_BY_RANK
        if (shape.family, shape.root) != (expected.family, expected.root) or not same_sizes:
            raise RunError(
                f"rank {first} called {_spelled(expected)}, but rank {rank} {_spelled(shape)}"
            )
    if expected.family != "alltoall":
        return
    for row, (sender, sent) in enumerate(shapes.items()):
        for column, (receiver, received) in enumerate(shapes.items()):
            if sent.sizes[column] != received.sizes[count + row]:
                raise RunError(
                    f"alltoall: rank {sender} sends {sent.sizes[column]} bytes to rank {receiver}, "
                    f"which expects {received.sizes[count + row]}"
                )


def _spelled(shape: Shape) -> str:
    root = "" if shape.root is None else f" with root {shape.root}"
    return f"{shape.family} of {sum(shape.sizes)} bytes{root}"
