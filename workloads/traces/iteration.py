"""Build a job from collectives and the compute between them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from ...models import limits
from ...models.collective import GroupPattern
from ...models.errors import InputError
from ...models.fabric import Fabric
from ...models.job import predecessors
from ...models.quantities import format_time
from .imported import Imported, Notes

# A point in the iteration: the latest of "so many microseconds after this position has ended".
Point: TypeAlias = Mapping[int, float]
Groups: TypeAlias = GroupPattern | list[tuple[int, ...]]

_START = -1
START: Point = {_START: 0.0}
_DIGITS = 3  # delays are kept to a nanosecond
_SMALL_JOB_NODES_LISTED = 300_000
_MOST_NODES_LISTED = 5_000_000


def later(point: Point, delay_us: float) -> Point:
    return {position: delay + delay_us for position, delay in point.items()}


def latest(points: Iterable[Point]) -> Point:
    merged: dict[int, float] = {}
    for point in points:
        for position, delay in point.items():
            merged[position] = max(delay, merged.get(position, 0.0))
    return merged


def given_fabric(fabric: Fabric | None) -> Fabric:
    if fabric is None:
        raise InputError("a trace does not describe the switches: give --fabric FILE")
    return fabric


class Iteration:
    """The collectives of `ranks` ranks, which sit on the fabric's first nodes."""

    def __init__(self, fabric: Fabric, ranks: int, notes: Notes) -> None:
        if ranks > fabric.nodes:
            raise InputError(
                f"fabric.nodes: the workload has {ranks} ranks but the fabric {fabric.nodes} nodes"
            )
        if ranks < fabric.nodes:
            notes.assume(
                f"the {ranks} ranks are nodes 0 to {ranks - 1}; "
                f"the other {fabric.nodes - ranks} nodes have no collectives of their own"
            )
        self.fabric, self.ranks, self.notes = fabric, ranks, notes
        self._entries: list[dict[str, Any]] = []
        self._starts: list[Point] = []

    def add(self, start: Point, kind: str, **fields: Any) -> int:
        """Append a collective that is ready at `start`, and return its position."""
        start = self.settle(start)
        position = len(self._entries)
        if position >= limits.COLLECTIVES:
            raise InputError(
                f"the job would pass the limit of {limits.COLLECTIVES} collectives; "
                "take fewer steps, layers or micro-batches"
            )
        entry = {"kind": kind, **fields}
        if (after := tuple(sorted(start.keys() - {_START}))) != predecessors(None, position):
            entry["after"] = after
        if delay := max(start.values()):
            entry["delay"] = format_time(delay)
        self._entries.append(entry)
        self._starts.append(start)
        return position

    def settle(self, point: Point) -> Point:
        """The same point with one delay for all its positions, as `after` and `delay` need."""
        by_delay = defaultdict(list)
        for position, delay in point.items():
            by_delay[round(delay, _DIGITS)].append(position)
        least = min(by_delay)
        after = by_delay.pop(least)
        for delay, positions in by_delay.items():
            start = dict.fromkeys(positions, delay - least)
            after.append(self.add(start, "compute"))
        return dict.fromkeys(after, least)

    def waited(self, point: Point, position: int, since_us: float = 0.0) -> Point:
        """`point`, for a rank that waited for a collective and has computed `since_us` since."""
        start, slack = self._starts[position], 10.0**-_DIGITS
        implied = {p for p in start if point.get(p, 0.0) <= start[p] + since_us + slack}
        return {p: delay for p, delay in point.items() if p not in implied} | {position: since_us}

    def finish(self, end: Point) -> Imported:
        if not self._entries:
            lines = "".join(f"\n{line}" for line in self.notes.lines() if line.startswith("left"))
            raise InputError(f"nothing in the workload moves data between two nodes{lines}")
        if round(max(end.values()), _DIGITS):
            self.add(end, "compute")
        listed = self.ranks * sum("groups" in entry for entry in self._entries)
        fills_fabric = self.ranks == self.fabric.nodes
        if listed > _MOST_NODES_LISTED and not fills_fabric:
            raise InputError(
                f"fabric.nodes: a workload this large needs exactly its {self.ranks} nodes"
            )
        compact = fills_fabric and listed > _SMALL_JOB_NODES_LISTED
        for entry in self._entries:
            if "groups" in entry:
                entry["groups"] = self._written(entry["groups"], compact)
        job = {"fabric": self.fabric, "start": "repeat", "collectives": self._entries}
        return Imported.of(job, self.notes.lines())

    def _written(self, groups: Groups, compact: bool) -> GroupPattern | list[Any] | None:
        if not isinstance(groups, GroupPattern):
            return groups
        if groups.size == self.fabric.nodes:
            return None
        return groups if compact else groups.members(self.ranks)


class Thread:
    """Ranks that all compute and communicate in step."""

    def __init__(self, iteration: Iteration) -> None:
        self.iteration, self.now = iteration, START
        self._queue: Point = {}

    def compute(self, time_us: float) -> None:
        self.now = later(self.now, time_us)

    def block(self, kind: str, **fields: Any) -> None:
        """Compute stops until this collective has ended."""
        self.now = {self.iteration.add(self.now, kind, **fields): 0.0}

    def launch(self, kind: str, **fields: Any) -> None:
        """Compute goes on, while this collective queues behind those launched before."""
        if self._queue and max(self.now.values()):
            self.now = {self.iteration.add(self.now, "compute"): 0.0}
        self._queue = {self.iteration.add(latest([self.now, self._queue]), kind, **fields): 0.0}

    def wait(self) -> None:
        """Compute stops until all that was launched has ended."""
        for position in self._queue:
            self.now = self.iteration.waited(self.now, position)
        self._queue = {}

    def finish(self) -> Imported:
        return self.iteration.finish(self.now)
