"""Solve every point of a sweep, in parallel."""

import multiprocessing
import signal
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from typing import Any

from ..models.errors import InputError
from ..models.schedule import Schedule
from ..models.sweep import Point, Sweep
from .reports.bandwidth import bandwidths


@dataclass(frozen=True)
class Outcome:
    """The figures of the point at `position`, or in `error` why it has none."""

    position: int
    values: dict[str, Any]
    figures: dict[str, Any] = field(default_factory=dict)
    error: str | None = None


def solve_sweep(sweep: Sweep, *, workers: int = 1) -> Generator[Outcome, None, None]:
    """Each point's outcome as it ends."""
    points = enumerate(sweep.points())
    if workers == 1 or sweep.count == 1:
        yield from (_outcome(position, point) for position, point in points)
        return
    # A pool for each worker, so that one killed for memory loses its own point and no other.
    idle = [_Worker() for _ in range(min(workers, sweep.count))]
    running: dict[Future[Outcome], tuple[_Worker, Outcome]] = {}

    def ended() -> Iterator[Outcome]:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            worker, lost = running.pop(future)
            died = isinstance(future.exception(), BrokenProcessPool)
            idle.append(_Worker() if died else worker)
            yield lost if died else future.result()

    try:
        for position, point in points:
            if not idle:
                yield from ended()
            worker = idle.pop()
            lost = Outcome(position, point.values, error="the solver died, perhaps out of memory")
            running[worker.submit(_outcome, position, point)] = worker, lost
        while running:
            yield from ended()
    finally:
        for worker in (*idle, *(worker for worker, _ in running.values())):
            worker.kill()


class _Worker(ProcessPoolExecutor):
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        super().__init__(1, context, signal.signal, (signal.SIGINT, signal.SIG_IGN))

    def kill(self) -> None:
        """Stop at once; `shutdown` alone would wait for the solve in hand."""
        for process in list((self._processes or {}).values()):
            process.kill()
        self.shutdown()


def _outcome(position: int, point: Point) -> Outcome:
    if point.job is None:
        return Outcome(position, point.values, error=point.error)
    from .solve import solve  # only in the process that solves

    try:
        return Outcome(position, point.values, figures_of(solve(point.job)))
    except InputError as error:
        return Outcome(position, point.values, error=str(error))
    except Exception as error:  # one point's crash must not lose the others
        return Outcome(position, point.values, error=f"the solver failed: {error!r}")


def figures_of(schedule: Schedule) -> dict[str, Any]:
    job, results = schedule.job, schedule.collectives
    took = results[0].end_us - results[0].ready_us
    rates = bandwidths(job.collectives[0], job.fabric.nodes, took) if len(results) == 1 else None
    return {
        "completion_time_us": schedule.completion_time_us,
        "exposed_us": schedule.exposed_us,
        "lower_bound_us": schedule.lower_bound_us,
        "gap": schedule.gap,
        "status": schedule.status,
        **schedule.baselines.model_dump(),
        "algorithm": "; ".join(dict.fromkeys(r.algorithm for r in results if r.algorithm)),
        "algbw_gb_per_s": rates and rates.algbw,
        "busbw_gb_per_s": rates and rates.busbw,
        "scratch_bytes": max(result.scratch_bytes for result in results),
        "solve_time_s": schedule.solve_time_s,
    }
