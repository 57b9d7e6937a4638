"""The one way in: a job goes in, and a verified schedule comes out."""

import time
from collections.abc import Callable

from ..models.errors import InputError
from ..models.job import Job
from ..models.schedule import Schedule
from .assembly import assemble
from .attempt import Attempt, attempt
from .size import check_size
from .verifier import verify

Progress = Callable[[Schedule], None]

_SCRATCH_RETRIES = 4


def solve(job: Job, *, on_progress: Progress | None = None) -> Schedule:
    """Schedule the job. Raises InputError if it cannot be run on its fabric.

    With `solver.time_limit`, `on_progress` gets the first schedule and each better one or bound.
    """
    return _solve(job, on_progress, exhaustive=False)


def compare(job: Job) -> Schedule:
    """Like `solve`, but schedules every contender, even those that a bound rules out."""
    return _solve(job, None, exhaustive=True)


def _solve(job: Job, on_progress: Progress | None, exhaustive: bool) -> Schedule:
    began = time.monotonic()
    check_size(job)
    first, best = _within_scratch(job, exhaustive)

    def finished(schedule: Schedule) -> Schedule:
        verify(schedule)
        return schedule.model_copy(update={"solve_time_s": time.monotonic() - began})

    best = finished(best)
    if not job.solver.time_limit:
        return best
    from .refinement import refinements  # loads the exact solvers

    if on_progress:
        on_progress(best)
    # Writing down and verifying the last schedule must fit within the limit too.
    deadline = began + job.solver.time_limit / 1e6 - (time.monotonic() - began)
    for better in refinements(first, deadline, time.monotonic() - began):
        if _scratch_of(schedule := _written(better)) <= (job.max_scratch or float("inf")):
            best = finished(schedule)
            if on_progress:
                on_progress(best)
    return best.model_copy(update={"solve_time_s": time.monotonic() - began})


def _within_scratch(job: Job, exhaustive: bool) -> tuple[Attempt, Schedule]:
    """Among other collectives, one may hold its scratch memory for longer than it did alone."""
    cap = job.max_scratch
    for _ in range(_SCRATCH_RETRIES):
        tried = attempt(job, cap, exhaustive=exhaustive)
        schedule = _written(tried)
        if cap is None or job.max_scratch is None or _scratch_of(schedule) <= job.max_scratch:
            return tried, schedule
        cap = int(0.9 * cap * job.max_scratch / _scratch_of(schedule))
    raise InputError(f"max_scratch: the job needs {_scratch_of(schedule)} bytes; raise it")


def _written(own: Attempt) -> Schedule:
    return assemble(
        own.setup, own.menus, own.outcome, own.baselines, own.bound_us, own.graph_bound_us
    )


def _scratch_of(schedule: Schedule) -> int:
    return max(result.scratch_bytes for result in schedule.collectives)
