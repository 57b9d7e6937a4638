"""Solve time and schedule beside the SWOT paper's MILP, on the cases that its code was rerun on.

The full run takes half an hour, as the baseline uses all of its 120 s on most cases.
"""

import argparse
import sys
from dataclasses import dataclass
from statistics import geometric_mean, median

from swot.models.schedule import Schedule

from .measuring import print_machine, print_table, timed_solve, warm_up
from .paper.cases import Case, Figures, published
from .paper.milp import TIME_LIMIT_S, Chain, Result, solve_chain

_SHORT_S = 10
_HEADER = (
    "Case", "Steps", "Baseline us", "swot us", "Baseline s", "swot ms", "Times sooner",
    "Authors' code", "Baseline's schedule",
)  # fmt: skip
_SUMMARY_HEADER = (
    "", "Cases", "Median times sooner", "The same, taking the authors' time where it is shorter",
    "At least as good", "Mean gain", "Invalid baselines",
)  # fmt: skip


@dataclass(frozen=True)
class Run:
    case: Case
    figures: Figures
    schedule: Schedule
    seconds: float
    baseline: Result

    @property
    def ratio(self) -> float:
        return self.baseline.solve_s / self.seconds

    @property
    def least_ratio(self) -> float:
        """CBC's time swings with the order of rows, so the authors' own code may be the quicker."""
        return min(self.baseline.solve_s, self.figures.rerun_solve_s) / self.seconds

    @property
    def as_good(self) -> bool:
        """Within what whole bytes and CBC's printed digits can differ by."""
        theirs = self.baseline.time_us
        return theirs is None or self.schedule.completion_time_us <= theirs * 1.0001


def chain_of(schedule: Schedule) -> Chain:
    """The same steps on the same fabric, for the baseline to schedule."""
    switches = schedule.job.fabric.switch_list
    return Chain(
        sizes_mb=[step.bytes / 1e6 for step in schedule.steps],
        circuits=[step.circuit for step in schedule.steps],
        switches=len(switches),
        mb_per_ms=switches[0].bytes_per_us / 1e3,
        reconfiguration_ms=switches[0].dark_us / 1e3,
        latency_ms=switches[0].latency_us / 1e3,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--short",
        action="store_true",
        help=f"only cases that the authors' code ends in {_SHORT_S} s",
    )
    parser.add_argument("--only", default="", help="only cases whose name holds this text")
    parser.add_argument(
        "--time-limit", type=float, default=TIME_LIMIT_S, help="the baseline's, in s"
    )
    options = parser.parse_args()
    print_machine()
    warm_up()
    runs = []
    for case, figures in published().items():
        rerun_s = figures.rerun_solve_s
        if rerun_s and options.only in case.name and (rerun_s < _SHORT_S or not options.short):
            print(case.name, file=sys.stderr)
            schedule, seconds = timed_solve(case.job(), repeats=5)
            baseline = solve_chain(chain_of(schedule), options.time_limit)
            runs.append(Run(case, figures, schedule, seconds, baseline))
    groups = {
        "The baseline finishes": [run for run in runs if not run.baseline.timed_out],
        f"The baseline stops at {options.time_limit:g} s": [
            r for r in runs if r.baseline.timed_out
        ],
    }
    groups = {title: group for title, group in groups.items() if group}
    for title, group in groups.items():
        print_table(title, _HEADER, map(_row, group))
    print_table(
        "Summary",
        _SUMMARY_HEADER,
        (_summary(title, group) for title, group in (groups | {"All": runs}).items() if group),
    )


def _row(run: Run) -> list[object]:
    baseline = run.baseline
    verdict = f"invalid: {baseline.fault}" if baseline.fault else "valid"
    return [
        run.case.name,
        len(run.schedule.steps),
        f"{baseline.time_us:.1f}" if baseline.time_us else "",
        f"{run.schedule.completion_time_us:.1f}",
        f"{baseline.solve_s:.2f}",
        f"{run.seconds * 1e3:.1f}",
        f"{run.ratio:,.0f}",
        f"{run.figures.rerun_us:.1f} us in {run.figures.rerun_solve_s:.1f} s",
        verdict if baseline.time_us else "none found",
    ]


def _summary(title: str, runs: list[Run]) -> list[object]:
    gains = [r.baseline.time_us / r.schedule.completion_time_us for r in runs if r.baseline.time_us]
    return [
        title,
        len(runs),
        f"{median(run.ratio for run in runs):,.0f}",
        f"{median(run.least_ratio for run in runs):,.0f}",
        sum(run.as_good for run in runs),
        f"{geometric_mean(gains):.2f}x" if gains else "",
        sum(run.baseline.fault is not None for run in runs),
    ]


if __name__ == "__main__":
    main()
