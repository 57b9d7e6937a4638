"""From the calls that each rank made to the collectives of one job."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Sequence
from typing import Any

from ...models.collective import GroupPattern
from ...models.errors import InputError
from ...models.fabric import Fabric
from .calls import POINT_TO_POINT, Call, Moment, Rank
from .imported import Imported, Notes
from .iteration import Groups, Iteration, Point, latest


def job_of(ranks: Sequence[Rank], world: int, fabric: Fabric, notes: Notes) -> Imported:
    """Match the ranks' calls. Unless every rank is there, one stands for all."""
    iteration = Iteration(fabric, world, notes)
    ranks = sorted(ranks, key=lambda rank: rank.number)
    if len(ranks) < world:
        if len(ranks) > 1:
            notes.leave_out(f"all but the first of the {len(ranks)} ranks given, of {world}", 0)
        ranks = ranks[:1]
        notes.assume(f"all {world} ranks do as rank {ranks[0].number} does, in groups like its own")
    else:
        notes.assume("groups that make the same call at the same point start it together")
    for rank in ranks:
        rank.calls = deque(call for call in rank.calls if _moves_data(call, rank.number, notes))
    player = _Player(iteration, ranks)
    while player.play_ready_calls() or player.send_first():
        pass
    player.report_unmatched()
    ends = [rank.advance(Moment(float("inf"), rank.end.compute_us), iteration) for rank in ranks]
    return iteration.finish(latest(ends))


def _moves_data(call: Call, rank: int, notes: Notes) -> bool:
    if len(call.members) == 1:
        notes.leave_out("calls on groups of one rank")
    elif call.kind in POINT_TO_POINT and call.members[call.peer] == rank:
        notes.leave_out("sends and receives from a rank to itself")
    elif not call.size and call.kind != "alltoall":  # in which other ranks may still send
        notes.leave_out("calls of 0 bytes")
    else:
        return True
    return False


class _Player:
    """Plays all ranks forward together. A collective is written once all its ranks are at it."""

    def __init__(self, iteration: Iteration, ranks: Sequence[Rank]) -> None:
        self.iteration, self.notes, self.ranks = iteration, iteration.notes, ranks
        self.alone = len(ranks) < iteration.ranks
        self.sent: defaultdict[Hashable, deque[Point]] = defaultdict(deque)

    def play_ready_calls(self) -> bool:
        for rank in () if self.alone else self.ranks:
            self._post_sends(rank)
        arrived = defaultdict(list)
        for rank in (rank for rank in self.ranks if rank.calls):
            call = rank.calls[0]
            own = rank.number if call.kind == "recv" else None
            arrived[call.communicator, call.members[0], len(call.members), own].append(rank)
        alike = defaultdict(list)
        for ranks in filter(self._ready, arrived.values()):
            call = ranks[0].calls[0]
            if _uneven(ranks):
                what: Hashable = ("alltoallv", call.dtype)
            else:
                what = (call.kind, _size(ranks), call.dtype, call.kind != "recv" and call.peer)
            alike[what, len(call.members), frozenset(rank.last for rank in ranks)].append(ranks)
        for groups in alike.values():
            self._write(groups)
        return bool(alike)

    def send_first(self) -> bool:
        """Ranks in a circle, each at a receive from the next, cannot have waited for those."""
        at_receive = (r for r in self.ranks if r.calls and r.calls[0].kind == "recv")
        source_of = {rank.number: rank.calls[0].members[rank.calls[0].peer] for rank in at_receive}
        while len(awaited := source_of.keys() & source_of.values()) < len(source_of):
            source_of = {number: source_of[number] for number in awaited}
        moved = [rank.send_before_receives() for rank in self.ranks if rank.number in source_of]
        if any(moved):
            self.notes.assume("ranks that would wait for each other's sends post those first")
        return any(moved)

    def report_unmatched(self) -> None:
        waiting = [rank for rank in self.ranks if rank.calls]
        if len(waiting) == len(self.ranks):
            states = Counter(f"{r.calls[0].kind} of {r.calls[0].size} bytes" for r in waiting)
            raise InputError(
                f"the ranks wait for each other, at: {', '.join(list(states)[:4])}. "
                "Record the same steps on all ranks, or import one rank's file"
            )
        if count := sum(len(rank.calls) for rank in waiting) + sum(map(len, self.sent.values())):
            self.notes.leave_out("calls at the end that other ranks did not record", count)

    def _post_sends(self, rank: Rank) -> None:
        while rank.calls and rank.calls[0].kind == "send":
            self.notes.assume("a rank goes on without waiting for its sends")
            call = rank.calls.popleft()
            route = (call.communicator, rank.number, call.members[call.peer])
            self.sent[route].append(rank.advance(call.issued, self.iteration))

    def _inbox(self, rank: Rank) -> deque[Point]:
        call = rank.calls[0]
        return self.sent[call.communicator, call.members[call.peer], rank.number]

    def _ready(self, ranks: list[Rank]) -> bool:
        first = ranks[0].calls[0]
        if self.alone:
            return True
        if first.kind == "recv":
            return bool(self._inbox(ranks[0]))
        if len(ranks) < len(first.members):
            return False
        for rank in ranks:
            call = rank.calls[0]
            sizes_fit = call.size == first.size or call.kind == "alltoall"
            if (call.kind, call.members) != (first.kind, first.members) or not sizes_fit:
                raise InputError(
                    f"rank {ranks[0].number} calls {first.kind} of {first.size} bytes where rank "
                    f"{rank.number} calls {call.kind} of {call.size}. Record the same steps on all "
                    "ranks, or import one rank's file"
                )
        return True

    def _write(self, groups: list[list[Rank]]) -> None:
        iteration, ranks = self.iteration, [rank for group in groups for rank in group]
        here = iteration.settle(latest(r.advance(r.calls[0].issued, iteration) for r in ranks))
        receives = ranks[0].calls[0].kind == "recv" and not self.alone
        senders = [self._inbox(rank).popleft() for rank in ranks] if receives else []
        position = iteration.add(latest([here, *senders]), **self._fields(groups))
        for rank in ranks:
            rank.point, rank.last = here, position
            rank.running.append((rank.calls.popleft().needed, position))

    def _fields(self, groups: list[list[Rank]]) -> dict[str, Any]:
        groups = sorted(groups, key=lambda ranks: ranks[0].calls[0].members)
        rank = groups[0][0]
        call = rank.calls[0]
        fields: dict[str, Any] = {"kind": call.kind, "size": _size(groups[0]), "dtype": call.dtype}
        if call.kind == "recv" and not self.alone:
            pairs = [(r.calls[0].members[r.calls[0].peer], r.number) for (r,) in groups]
            return fields | {"kind": "sendrecv", "pairs": pairs}
        others = [position for position in range(len(call.members)) if position != call.peer]
        if call.kind in POINT_TO_POINT:
            self.notes.leave_out("sends between other ranks of a group than the one recorded", 0)
            pair = (call.members.index(rank.number), call.peer)
            fields |= {"kind": "sendrecv", "pairs": [pair if call.kind == "send" else pair[::-1]]}
        elif call.kind == "gather":
            fields |= {"kind": "sendrecv", "pairs": [(other, call.peer) for other in others]}
        elif call.kind == "scatter":
            fields |= {"kind": "sendrecv", "pairs": [(call.peer, other) for other in others]}
        elif call.kind in ("broadcast", "reduce"):
            fields["root"] = call.peer
        elif _uneven(groups[0]):
            matrices = [self._matrix(ranks) for ranks in groups]
            shared = {"matrix": matrices[0]} if len(groups) == 1 else {"matrices": matrices}
            fields = {"kind": "alltoallv", "dtype": call.dtype, **shared}
        return fields | {"groups": self._groups([ranks[0].calls[0].members for ranks in groups])}

    def _matrix(self, ranks: list[Rank]) -> list[tuple[int, ...]]:
        first = ranks[0].calls[0]
        if self.alone:
            self.notes.assume(
                "in an uneven alltoall, every rank splits its buffer as this one does"
            )
            return [first.splits] * len(first.members)
        row_of = {rank.number: _row(rank.calls[0]) for rank in ranks}
        return [row_of[member] for member in first.members]

    def _groups(self, groups: list[tuple[int, ...]]) -> Groups:
        """As a pattern if they follow one, which also extends one rank's group to all ranks."""
        world, size = self.iteration.ranks, len(groups[0])
        stride = groups[0][1] - groups[0][0]
        regular = (
            stride > 0
            and world % (size * stride) == 0
            and all(group[0] // stride % size == 0 for group in groups)
            and all(g == tuple(range(g[0], g[0] + size * stride, stride)) for g in groups)
        )
        if regular and (self.alone or len(groups) * size == world):
            return GroupPattern(size=size, stride=stride)
        if self.alone:
            self.notes.assume("a group whose ranks follow no even pattern is the only one like it")
        return groups


def _size(ranks: list[Rank]) -> int:
    return max(rank.calls[0].size for rank in ranks)


def _row(call: Call) -> tuple[int, ...]:
    return call.splits or (call.size // len(call.members),) * len(call.members)


def _uneven(ranks: list[Rank]) -> bool:
    """Whether these ranks are at an alltoall whose blocks differ in size."""
    calls = [rank.calls[0] for rank in ranks]
    if not any(call.splits for call in calls):
        return False
    return len({size for call in calls for size in _row(call)}) > 1
