"""The calls that a rank made, whatever format recorded them."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from .iteration import START, Iteration, Point, later

# By a call's name in lower case without underscores. No name begins with an earlier one.
KINDS = {
    "allreduce": "allreduce", "allgather": "allgather", "reducescatter": "reduce_scatter",
    "alltoall": "alltoall", "broadcast": "broadcast", "reduce": "reduce", "gather": "gather",
    "scatter": "scatter", "send": "send", "recv": "recv",
}  # fmt: skip
POINT_TO_POINT = ("send", "recv")


class Moment(NamedTuple):
    """A point in one rank's run: any clock that orders them, and the compute done by then."""

    clock: float
    compute_us: float = 0.0


class Call(NamedTuple):
    """One rank's part in a collective."""

    kind: str
    size: int
    dtype: str
    communicator: Hashable
    members: tuple[int, ...]
    issued: Moment
    needed: Moment
    peer: int = 0  # a position in `members`: the root, or the other end of a send or recv
    splits: tuple[int, ...] = ()  # alltoall: the bytes for each member, if they are known


@dataclass
class Rank:
    number: int
    calls: deque[Call]
    end: Moment
    # Where the rank stands, as its calls are played.
    point: Point = field(default_factory=lambda: START)
    compute_us: float = 0.0
    last: int = -1
    running: list[tuple[Moment, int]] = field(default_factory=list)

    def advance(self, to: Moment, iteration: Iteration) -> Point:
        self.point = later(self.point, to.compute_us - self.compute_us)
        self.compute_us = to.compute_us
        for needed, position in self.running:
            if needed.clock <= to.clock:
                since_us = max(0.0, to.compute_us - needed.compute_us)
                self.point = iteration.waited(self.point, position, since_us)
        self.running = [entry for entry in self.running if entry[0].clock > to.clock]
        return self.point

    def send_before_receives(self) -> bool:
        """Put the send that follows the next receives, if one does, ahead of them."""
        count, send = next(
            ((n, call) for n, call in enumerate(self.calls) if call.kind != "recv"), (0, None)
        )
        if send is None or send.kind != "send":
            return False
        for position in range(count, 0, -1):
            self.calls[position] = self.calls[position - 1]._replace(issued=send.issued)
        self.calls[0] = send
        return True
