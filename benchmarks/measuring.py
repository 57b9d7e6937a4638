"""Timing a solve, and printing the figures as Markdown."""

import os
import time
from collections.abc import Iterable, Sequence
from statistics import median

from swot.models.job import Job
from swot.models.schedule import Schedule


def timed_solve(job: Job, repeats: int = 1) -> tuple[Schedule, float]:
    """The schedule, and the median seconds of `solve`, which include verification."""
    from swot.optimizer.solve import solve

    seconds = []
    for _ in range(repeats):
        fresh = Job.model_validate_json(job.model_dump_json(exclude_unset=True))
        began = time.perf_counter()
        schedule = solve(fresh)
        seconds.append(time.perf_counter() - began)
    return schedule, median(seconds)


def warm_up() -> None:
    """Load what a solve imports and builds on first use, with a job that no benchmark times."""
    fabric = {"nodes": 6, "switches": 3, "bandwidth": "70 Gbps", "reconfiguration": "130 us"}
    for algorithm in ("auto", "bruck"):
        collective = {"kind": "alltoall", "size": "12 MB", "algorithm": algorithm}
        timed_solve(Job.model_validate({"fabric": fabric, "collectives": [collective]}))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row is printed as it comes, so that a long run shows its progress."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def print_machine() -> None:
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f} at the start.")
