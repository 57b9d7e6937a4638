"""Time and peak memory on large jobs, verification included, and the command line start to exit.

Each job runs in a fresh process, so that the peak is its own.
"""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from swot.models.errors import InputError
from swot.models.job import Job

from .measuring import print_machine, print_table, timed_solve, warm_up

_EXAMPLES = Path(__file__).parent.parent / "examples"
_HEADER = ("Job", "Steps", "Time us", "Gap", "Solve s", "Peak MB", "Target")
_AUTO_TARGETS = {
    16: "median 0.3 s", 64: "median 0.3 s", 97: "median 0.3 s", 256: "median 0.3 s",
    1000: "3 s", 1024: "3 s", 4093: "30 s, 2 GB", 4096: "30 s, 2 GB",
}  # fmt: skip


class Large(NamedTuple):
    name: str
    nodes: int
    switches: int
    collective: dict[str, Any]
    target: str


def _named() -> Iterator[Large]:
    for kind, algorithm, switches in (
        ("alltoall", "pairwise", 8),
        ("allreduce", "halving_doubling", 32),
    ):
        collective = {"kind": kind, "size": "256 MiB", "algorithm": algorithm}
        yield Large(f"{kind} {algorithm}", 4096, switches, collective, "10 s, 1 GB")


def _auto() -> Iterator[Large]:
    for nodes, target in _AUTO_TARGETS.items():
        for kind in ("allreduce", "allgather", "alltoall"):
            yield Large(kind, nodes, 8, {"kind": kind, "size": "32 MiB"}, target)


def _small_buffer() -> Iterator[Large]:
    """The slowest to solve: the graph that wins has no symmetry."""
    yield Large("alltoall of 1 MB", 1024, 8, {"kind": "alltoall", "size": "1 MB"}, "3 s")


def _matrices() -> Iterator[Large]:
    draw = np.random.default_rng(0)
    for nodes, target in ((64, "1 s"), (256, "10 s")):
        popularity = draw.lognormal(0, 0.7, nodes)
        shares = {
            "skewed": draw.gamma(8, size=(nodes, nodes)) * popularity,
            "sparse": draw.lognormal(0, 1, (nodes, nodes)) * (draw.random((nodes, nodes)) < 0.1),
        }
        for name, share in shares.items():
            matrix = 4 * (share / share.sum() * nodes * 8e6).astype(np.int64)
            collective = {"kind": "alltoallv", "matrix": matrix.tolist()}
            yield Large(f"{name} alltoallv", nodes, 8, collective, target)


SUITES = {"named": _named, "auto": _auto, "small": _small_buffer, "matrices": _matrices}


def _measure(large: Large) -> list[object]:
    warm_up()
    fabric = {"nodes": large.nodes, "switches": large.switches, "bandwidth": "100 Gbps"}
    job = {"fabric": fabric | {"reconfiguration": "200 us"}, "collectives": [large.collective]}
    name = f"{large.name}, {large.nodes} nodes, {large.switches} switches"
    try:
        schedule, seconds = timed_solve(Job.model_validate(job))
    except InputError as error:
        return [name, "", f"refused: {error}", "", "", "", large.target]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_mb = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    figures = f"{schedule.completion_time_us:.1f}", f"{schedule.gap:.1%}", f"{seconds:.3f}"
    return [name, len(schedule.steps), *figures, f"{peak_mb:.0f}", large.target]


def _start_to_exit(example: str) -> list[object]:
    command, seconds = [sys.executable, "-m", "swot", "solve", str(_EXAMPLES / example)], []
    for _ in range(7):
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds.append(time.perf_counter() - began)
    return [f"`swot solve examples/{example}`", f"{median(seconds):.2f}", f"{max(seconds):.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=(*SUITES, "cli"))
    parser.add_argument("--most-nodes", type=int, default=4096)
    options = parser.parse_args()
    print_machine()
    context = multiprocessing.get_context("spawn")
    for name, suite in SUITES.items():
        jobs = [large for large in suite() if large.nodes <= options.most_nodes]
        if jobs and options.only in (None, name):
            with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
                print_table(name.capitalize(), _HEADER, pool.map(_measure, jobs))
    if options.only in (None, "cli"):
        rows = map(_start_to_exit, ("paper.yaml", "allreduce.yaml"))
        print_table("Start to exit (target 1 s)", ("Command", "Median s", "Longest s"), rows)


if __name__ == "__main__":
    main()
