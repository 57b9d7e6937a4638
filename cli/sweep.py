"""`swot sweep`: solve a job for every combination of some fields' values."""

import argparse
import os
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from pydantic import ValidationError
from tqdm import tqdm

from ..api.replies import SweepStatus
from ..models.errors import InputError
from ..models.job import Job
from ..models.ranges import read_values
from ..models.storage import STANDARD_STREAM, check_writable, write
from ..models.sweep import Sweep
from ..optimizer.reports.sweep_table import sweep_csv, sweep_table
from ..optimizer.reports.text import assumptions
from ..optimizer.sweep import Outcome, figures_of, solve_sweep
from .job_options import (
    add_job_arguments,
    add_server_argument,
    assignment,
    client_of,
    job_document,
    job_from,
)
from .solve import INTERRUPTED

# A large job takes a gigabyte or two, so more workers than this are asked for by name.
_MOST_DEFAULT_WORKERS = 8
_BASELINES = ("one_shot_us", "strawman_us")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--vary",
        action="append",
        required=True,
        metavar="FIELD=VALUES",
        help="such as switches=2,4,8 or nodes=8..64:8 or size=1MB..1GB:x4; "
        "the first is the plot's x axis",
    )
    add_job_arguments(parser)
    add_server_argument(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="write CSV; - is standard output")
    parser.add_argument("--plot", metavar="FILE", help="draw the times, as .svg, .png or .pdf")
    parser.add_argument("-j", "--workers", type=int, metavar="N", help="default: one for each core")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress bar")


def run(options: argparse.Namespace) -> int:
    sweep = _sweep_of(options)
    for path in filter(None, (options.output, options.plot)):
        check_writable(path, inputs=[options.job])
    if options.plot:
        from ..optimizer.reports.figures import image_format
        from ..optimizer.reports.sweep_plot import sweep_plot

        plot_format = image_format(options.plot)
    outcomes, code = _solve(sweep, options)
    if options.output and outcomes:
        write(options.output, sweep_csv(sweep, outcomes))
    solved = any(outcome.error is None for outcome in outcomes)
    if options.plot and solved:
        write(options.plot, sweep_plot(sweep, outcomes, plot_format))
    if options.output != STANDARD_STREAM:
        assumed = assumptions(sweep.assumed())
        dashes = any(None in map(each.figures.get, _BASELINES) for each in outcomes if each.figures)
        notes = [
            "A dash marks a baseline that cannot be run on that fabric." * dashes,
            sweep.held_fixed_note,
            assumed and f"Assumed {assumed}.",
        ]
        print(sweep_table(sweep, outcomes), "", *filter(None, notes), sep="\n")
    if not solved and not code:
        raise InputError("no point of the sweep could be solved")
    return code


def _sweep_of(options: argparse.Namespace) -> Sweep:
    vary: dict[str, list[Any]] = {}
    for text in options.vary:
        field, values = assignment(text, "--vary", "switches=2,4,8")
        if field in vary:
            raise InputError(f"--vary: names {field} twice")
        vary[field] = read_values(field, values)
    return Sweep.model_validate({"job": _base_job(options, vary), "vary": vary})


def _base_job(options: argparse.Namespace, vary: dict[str, list[Any]]) -> Job:
    """A field that is varied need not be given too."""
    document = job_document(options)
    with suppress(InputError, ValidationError):
        return job_from(document, options)
    with suppress(InputError, ValidationError):
        return job_from(document, options, {field: values[0] for field, values in vary.items()})
    return job_from(document, options, {field: values[-1] for field, values in vary.items()})


def _solve(sweep: Sweep, options: argparse.Namespace) -> tuple[list[Outcome], int]:
    workers = options.workers
    if workers is None:
        workers = min(os.cpu_count() or 1, _MOST_DEFAULT_WORKERS)
    if workers < 1:
        raise InputError("--workers: must be at least 1")
    outcomes: list[Outcome] = []
    code = 0
    with tqdm(total=sweep.count, unit="point", leave=False, disable=options.quiet or None) as bar:

        def record(outcome: Outcome) -> None:
            outcomes.append(outcome)
            bar.update()

        try:
            if options.server:
                _solve_on_server(sweep, options, record)
            else:
                with closing(solve_sweep(sweep, workers=workers)) as solved:
                    for outcome in solved:
                        record(outcome)
        except KeyboardInterrupt:
            code = INTERRUPTED
            bar.write(
                f"swot: interrupted after {len(outcomes)} of {sweep.count} points", sys.stderr
            )
    return sorted(outcomes, key=lambda outcome: outcome.position), code


def _solve_on_server(
    sweep: Sweep, options: argparse.Namespace, record: Callable[[Outcome], None]
) -> None:
    recorded = set()
    with client_of(options) as client:

        def collect(status: SweepStatus) -> None:
            for position, point in enumerate(status.points):
                if point.finished and position not in recorded:
                    recorded.add(position)
                    values = {field: (point.values or {})[field] for field in sweep.vary}
                    if point.state == "succeeded":
                        record(Outcome(position, values, figures_of(client.schedule(point.id))))
                    else:
                        cause = point.error.detail if point.error else point.state
                        record(Outcome(position, values, error=cause))

        collect(client.sweep(sweep, collect))
