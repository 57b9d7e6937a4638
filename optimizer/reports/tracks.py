"""A schedule as rows of spans, which is what a Gantt chart and a trace both show."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from ...models.schedule import Event, Schedule

# Spans that touch may differ by a rounding error, and still belong in one lane.
_TOUCHING_US = 1e-6


class Phase(NamedTuple):
    """A collective from ready to ended, or the compute before it."""

    collective: int
    computing: bool
    start_us: float
    end_us: float


class Track(NamedTuple):
    name: str
    events: Sequence[Event]


def tracks(schedule: Schedule) -> list[Track]:
    fabric = schedule.job.fabric
    rows = [
        Track(f"switch {index}" + (" (failed)" if index in fabric.failed else ""), timeline.events)
        for index, timeline in enumerate(schedule.switches)
    ]
    return [*rows, Track("server links", schedule.local)] if fabric.servers else rows


def phases(schedule: Schedule) -> list[Phase]:
    found = []
    for index, result in enumerate(schedule.collectives):
        if delay := schedule.job.collectives[index].delay:
            found.append(Phase(index, True, max(result.ready_us - delay, 0), result.ready_us))
        if result.end_us > result.ready_us:
            found.append(Phase(index, False, result.ready_us, result.end_us))
    return found


def lanes(spans: Sequence[Event] | Sequence[Phase]) -> list[int]:
    """A lane for each span, such that none overlap in a lane and the lanes are fewest."""
    lane_of = [0] * len(spans)
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for index in sorted(range(len(spans)), key=lambda n: (spans[n].start_us, spans[n].end_us)):
        while busy and busy[0][0] <= spans[index].start_us + _TOUCHING_US:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane_of[index] = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (spans[index].end_us, lane_of[index]))
    return lane_of
