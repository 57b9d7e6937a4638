"""What `auto` gains over the paper's published points, and over the best named algorithm.

The named algorithms are scheduled by our own solver. Gains are geometric means.
"""

import argparse
import random
from collections.abc import Iterable
from statistics import geometric_mean, median
from typing import NamedTuple

from tqdm import tqdm

from swot.models.collective import ALGORITHMS
from swot.models.job import Job
from swot.models.overrides import with_values

from .measuring import print_machine, print_table, timed_solve, warm_up
from .paper.cases import published

_HEADER = (
    "Collective", "Cases", "Over published", "Over best named", "Least over named",
    "Median gap to bound", "Median solve s", "Longest solve s",
)  # fmt: skip


class Run(NamedTuple):
    kind: str
    over_published: float | None
    over_named: float
    gap: float
    seconds: float


def measure(job: Job, published_us: float | None = None) -> Run:
    schedule, seconds = timed_solve(job)
    kind, took = job.collectives[0].kind, schedule.completion_time_us
    document = job.model_dump(mode="json", exclude_unset=True)
    named = [with_values(document, {"algorithm": name}) for name in ALGORITHMS[kind]]
    named_us = min(timed_solve(Job.model_validate(each))[0].completion_time_us for each in named)
    return Run(kind, published_us and published_us / took, named_us / took, schedule.gap, seconds)


def drawn_jobs(count: int, seed: int) -> list[Job]:
    """Fabrics that the paper does not try: any node count, from 100 ns to 25 ms switches."""
    draw, jobs = random.Random(seed), []
    kinds = ("allreduce", "reduce_scatter", "allgather", "alltoall", "broadcast", "reduce")
    for index in range(count):
        fabric = {
            "nodes": round(2 ** draw.uniform(2, 8)),
            "switches": draw.choice((2, 3, 4, 6, 8, 12)),
            "bandwidth": draw.choice(("100 Gbps", "200 Gbps", "400 Gbps")),
            "reconfiguration": draw.choice(("100 ns", "10 us", "200 us", "2 ms", "25 ms")),
            "latency": draw.choice(("1 us", "5 us", "20 us")),
        }
        collective = {
            "kind": kinds[index % len(kinds)],
            "size": 4 * round(10 ** draw.uniform(4, 8)),
        }
        jobs.append(Job.model_validate({"fabric": fabric, "collectives": [collective]}))
    return jobs


def _rows(runs: list[Run]) -> Iterable[list[object]]:
    for kind in (*dict.fromkeys(run.kind for run in runs), "all"):
        group = [run for run in runs if kind in (run.kind, "all")]
        over_published = [run.over_published for run in group if run.over_published]
        yield [
            kind,
            len(group),
            f"{geometric_mean(over_published):.2f}x" if over_published else "",
            f"{geometric_mean(run.over_named for run in group):.2f}x",
            f"{min(run.over_named for run in group):.2f}x",
            f"{median(run.gap for run in group):.1%}",
            f"{median(run.seconds for run in group):.3f}",
            f"{max(run.seconds for run in group):.2f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="a fifth of the cases")
    parser.add_argument("--seed", type=int, default=0, help="of the drawn fabrics")
    options = parser.parse_args()
    print_machine()
    warm_up()
    points = [(case.job("auto"), figures.published_us) for case, figures in published().items()]
    suites = {
        "The paper's points": [(job, time_us) for job, time_us in points if time_us],
        "Drawn fabrics": [(job, None) for job in drawn_jobs(60, options.seed)],
    }
    for title, cases in suites.items():
        chosen = tqdm(cases[:: 5 if options.short else 1], title, leave=False, disable=None)
        print_table(title, _HEADER, _rows([measure(*case) for case in chosen]))


if __name__ == "__main__":
    main()
