"""The job for the calls that each rank of a script logged."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any, TypeAlias

import numpy as np

from ...models import limits
from ...models.collective import ELEMENT_BYTES
from ...models.fabric import Fabric
from ...models.job import Job
from ..protocol import Shape

_FEWEST_REPEATS = 3


@dataclass
class Logged:
    channel: str
    shape: Shape
    dtype: str
    usable: bool
    made_us: float
    ended_us: float


@dataclass(eq=False)
class _Call:
    """One call with all its ranks. `idle_us` is how long each had been out of any call."""

    by_rank: dict[int, Logged]
    idle_us: list[float]

    @property
    def first(self) -> Logged:
        """For a message, the sender's: a receive buffer may be larger."""
        return self.by_rank[next(iter(self.by_rank.values())).shape.members[0]]

    @property
    def likeness(self) -> Hashable:
        """Alike calls of different groups make one collective. Expert routing may differ."""
        shape = self.first.shape
        root = None if shape.root is None else shape.members.index(shape.root)
        sizes = None if shape.family == "alltoall" else shape.sizes
        return shape.family, self.first.dtype, len(shape.members), root, sizes


_Collective: TypeAlias = list[_Call]


def recorded_job(
    logs: list[list[Logged]], fabric: Fabric, *, keep_all: bool
) -> tuple[Job | None, str]:
    """The job, and a sentence on what it holds."""
    found = list(_in_order(_batches(logs)))[: limits.COLLECTIVES]
    if not found:
        return None, "not written, since the script made no call that a plan could cover"
    names: dict[Hashable, int] = {}
    likenesses = ((c[0].likeness, *(call.first.shape.members for call in c)) for c in found)
    sequence = [names.setdefault(likeness, len(names)) for likeness in likenesses]
    start, period, end = (0, len(found), len(found)) if keep_all else _repetition(sequence)
    collectives, latest = [], dict[int, int]()
    for index in range(period):
        repeats = found[start + index : end : period]
        nodes = {node for call in repeats[0] for node in call.by_rank}
        after = sorted({latest[node] for node in nodes if node in latest})
        latest |= dict.fromkeys(nodes, index)
        delay_us = median(min(min(call.idle_us) for call in own) for own in repeats)
        collectives.append(_fields(repeats) | {"after": after, "delay": f"{delay_us:.0f} us"})
    job = Job.model_validate({"fabric": fabric, "collectives": collectives, "start": "repeat"})
    if period == len(found):
        return job, f"{period} collectives"
    return job, (
        f"one iteration of {period} collectives, seen {(end - start) // period} times; "
        f"{len(found) - end + start} before or after it are left out (SWOT_RECORD_ALL=1 keeps all)"
    )


def _batches(logs: list[list[Logged]]) -> list[deque[list[_Call]]]:
    """Each rank's calls in order. Messages that were under way together share a batch."""
    calls: dict[Hashable, _Call] = defaultdict(lambda: _Call({}, []))
    batches: list[list[list[_Call]]] = [[] for _ in logs]
    for rank, log in enumerate(logs):
        seen, busy_until_us, was_pair = Counter[Hashable](), 0.0, False
        for logged in log:
            is_pair = logged.shape.family == "pair"
            stream = logged.channel, is_pair, logged.shape.members
            seen[stream] += 1
            call = calls[stream, seen[stream]]
            call.by_rank[rank] = logged
            call.idle_us.append(max(0, logged.made_us - busy_until_us) if busy_until_us else 0)
            if not (is_pair and was_pair and logged.made_us < busy_until_us):
                batches[rank].append([])
            batches[rank][-1].append(call)
            busy_until_us, was_pair = max(busy_until_us, logged.ended_us), is_pair
    whole = {
        call
        for call in calls.values()
        if all(
            own.usable and len(own.shape.members) == len(call.by_rank)
            for own in call.by_rank.values()
        )
    }
    kept = ([[call for call in batch if call in whole] for batch in own] for own in batches)
    return [deque(filter(None, own)) for own in kept]


def _in_order(queues: list[deque[list[_Call]]]) -> Iterator[_Collective]:
    """In rounds: each takes the calls that are next on all their ranks."""
    taken: set[_Call] = set()
    while True:
        for queue in queues:
            while queue and taken.issuperset(queue[0]):
                queue.popleft()
        heads = Counter(call for queue in queues if queue for call in queue[0] if call not in taken)
        if not heads:
            return
        # None is next everywhere if ranks made asynchronous calls in different orders.
        ready = [call for call, ranks in heads.items() if ranks == len(call.by_rank)] or [*heads]
        ready.sort(key=lambda call: call.first.shape.members)
        alike: dict[Hashable, _Collective] = defaultdict(list)
        for call in ready:
            members = call.first.shape.members
            others = (other.first.shape.members for other in alike[call.likeness])
            is_pair = call.first.shape.family == "pair"
            if not any(own == members if is_pair else set(own) & set(members) for own in others):
                alike[call.likeness].append(call)
                taken.add(call)
        yield from alike.values()


def _repetition(sequence: list[int]) -> tuple[int, int, int]:
    """Start, period and end of the longest repeating stretch, if that is half of all or more."""
    values, middle = np.array(sequence), len(sequence) // 2
    best = 0, len(values), 0
    for period in range(1, len(values) // _FEWEST_REPEATS + 1):
        if values[middle] != values[middle - period]:
            continue
        breaks = np.flatnonzero(values[period:] != values[:-period])
        start = int(breaks[breaks < middle - period].max(initial=-1)) + 1
        end = int(breaks[breaks > middle - period].min(initial=len(values) - period)) + period
        if end - start >= max(_FEWEST_REPEATS * period, len(values) / 2, best[2] - best[0] + 1):
            best = start, period, end
    return best if best[2] else (0, len(values), len(values))


def _fields(repeats: list[_Collective]) -> dict[str, Any]:
    calls = repeats[0]
    shape, dtype = calls[0].first.shape, calls[0].first.dtype
    groups = [call.first.shape.members for call in calls]
    fields = {"kind": shape.family, "dtype": dtype if dtype in ELEMENT_BYTES else "uint8"}
    if shape.family == "pair":
        pairs = {"size": shape.sizes[0], "pairs": groups}
        return fields | {"kind": "sendrecv", "algorithm": "direct"} | pairs
    if shape.family != "alltoall":
        root = {} if shape.root is None else {"root": shape.members.index(shape.root)}
        return fields | root | {"size": max(shape.sizes) * len(shape.sizes), "groups": groups}
    count = len(shape.members)
    rows = [[[own.shape.sizes[:count] for own in c.by_rank.values()] for c in r] for r in repeats]
    matrices = np.max(rows, axis=0)
    if matrices.min() == matrices.max():
        return fields | {"size": int(matrices.max()) * count, "groups": groups}
    return fields | {"kind": "alltoallv", "matrices": matrices.tolist(), "groups": groups}
