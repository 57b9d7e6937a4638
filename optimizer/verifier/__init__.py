"""Prove a schedule right from the file alone. Shares no logic with the solvers."""

from ...models.errors import InvalidScheduleError
from ...models.job import Job, predecessors
from ...models.schedule import Schedule
from .collectives import check_collectives
from .reading import Reading
from .rules import close, require
from .switches import check_switches


def verify(schedule: Schedule) -> None:
    """Raise InvalidScheduleError unless the schedule runs its job in the time that it claims."""
    try:
        reading = Reading(schedule)
        events_end = check_switches(reading)
        collectives_end = check_collectives(reading)
    except ValueError as fault:  # a circuit or a table that cannot be read
        raise InvalidScheduleError(str(fault)) from None
    took, end = schedule.completion_time_us, max(events_end, collectives_end)
    require(close(took, end), f"the completion time is {took} us, but the job ends at {end} us")
    require(
        close(schedule.exposed_us + _compute_alone_us(schedule.job), took),
        "the exposed time is not the completion time less that of compute alone",
    )
    for bound in (schedule.lower_bound_us, schedule.graph_lower_bound_us):
        require(bound <= took or close(bound, took), "a lower bound is above the completion time")
    proved = schedule.lower_bound_us / (1 - schedule.job.solver.gap)
    require(
        schedule.status != "optimal" or proved >= took or close(proved, took),
        "the status is optimal, but the lower bound is not within the gap",
    )


def _compute_alone_us(job: Job) -> float:
    ends: list[float] = []
    for index, collective in enumerate(job.collectives):
        before = (ends[other] for other in predecessors(collective.after, index))
        ends.append(max(before, default=0.0) + collective.delay)
    return max(ends)
