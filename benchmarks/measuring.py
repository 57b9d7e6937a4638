"""Timing a solve, and printing the figures as Markdown."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from statistics import median

from swot.models.job import Job
from swot.models.schedule import Schedule

# A child's peak memory begins at its parent's, so a bare interpreter starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


def seconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


def command_cost(*arguments: object) -> tuple[float, int]:
    """A swot command's seconds from start to exit, and the peak bytes of its largest process."""
    command = [sys.executable, "-Sc", _LAUNCHER, sys.executable, "-m", "swot", *map(str, arguments)]
    ran = subprocess.run(command, capture_output=True, text=True)
    if ran.returncode:
        sys.exit(f"swot {arguments[0]} failed:\n{ran.stderr}")
    took_s, peak = ran.stdout.split()
    return float(took_s), int(peak) * (1 if sys.platform == "darwin" else 1024)


def timed_solve(job: Job, repeats: int = 1) -> tuple[Schedule, float]:
    """The schedule, and the median seconds of `solve`, which include verification."""
    from swot.optimizer.solve import solve

    times = []
    for _ in range(repeats):
        fresh = Job.model_validate_json(job.model_dump_json(exclude_unset=True))
        began = time.perf_counter()
        schedule = solve(fresh)
        times.append(time.perf_counter() - began)
    return schedule, median(times)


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
