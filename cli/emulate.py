"""`swot emulate`: run a schedule on an emulated fabric, or replay it under jitter."""

import argparse
import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..models.errors import InputError
from ..models.schedule import Schedule
from ..optimizer.verifier import verify
from ..runtime.emulator.emulate import Emulation, emulate, emulate_command
from ..runtime.emulator.jitter import replay
from ..runtime.sources import fetch_schedule
from .job_options import client_at
from .run_options import add_run_options, report_lines, seconds
from .verify import SCHEDULE_HELP

_MOST_RUNS = 10_000
_LONG_S = 20
_NOBODY_JOINED = 'nothing ran on the plan: use init_process_group("swot") or swot.mpi.world()'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SCHEDULE [options] [-- COMMAND...]"
    parser.add_argument("schedule", metavar="SCHEDULE", help=SCHEDULE_HELP)
    command = parser.add_argument(
        "command",
        nargs="+",
        metavar="COMMAND",
        help="run this for each node, with torchrun's variables set, in place of the job's calls",
    )
    command.required = False  # with nargs="*", no option could stand between SCHEDULE and COMMAND
    parser.add_argument(
        "--once", action="store_true", help="start COMMAND only once, as mpiexec or torchrun needs"
    )
    parser.add_argument(
        "--time-scale",
        type=float,
        metavar="X",
        help="stretch all times by X; 0 turns shaping off (default: enough to hide this "
        "machine's own work, or 1 with a COMMAND)",
    )
    parser.add_argument(
        "--iterations",
        type=int,
        default=1,
        metavar="N",
        help="run the job N times, timing the first",
    )
    parser.add_argument(
        "--jitter",
        type=float,
        nargs="+",
        metavar="SHARE",
        help="only simulate, with durations that vary by this share, such as 0.05 0.1 0.2",
    )
    parser.add_argument("--runs", type=int, default=200, help="for each jitter (%(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the jitter (%(default)s)")
    add_run_options(parser)


def run(options: argparse.Namespace) -> int:
    _check_options(options)
    timeout_s, patience_s = seconds(options, "timeout"), seconds(options, "patience")
    schedule = fetch_schedule(options.schedule, client_at)
    verify(schedule)
    if options.jitter:
        print(_jitter_report(schedule, options))
        return 0
    with _stopping_cleanly():
        if options.command:
            result = emulate_command(
                schedule,
                options.command,
                once=options.once,
                time_scale=1.0 if options.time_scale is None else options.time_scale,
                timeout_s=timeout_s,
                patience_s=patience_s,
                stdout=sys.stderr.fileno() if options.json else None,
            )
        else:
            result = emulate(
                schedule,
                time_scale=options.time_scale,
                iterations=options.iterations,
                timeout_s=timeout_s,
                on_start=_warn_if_long,
            )
    if options.json:
        print(result.model_dump_json())
    else:
        print(_summary(result), file=sys.stderr if options.command else sys.stdout)
    if result.error:
        print(f"swot: {result.error}", file=sys.stderr)
    elif not result.ranks:
        print(f"swot: {_NOBODY_JOINED}", file=sys.stderr)
    return 0 if result.passed else 1


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Take these signals as an interrupt, which stops the nodes and removes the fabric's files."""
    before = {
        number: signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
        for number in (signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _warn_if_long(seconds: float) -> None:
    if seconds > _LONG_S:
        print(
            f"swot: this takes about {seconds:.0f} s; --time-scale 0 only checks", file=sys.stderr
        )


def _check_options(options: argparse.Namespace) -> None:
    for name, values, low, high in (
        ("--time-scale", [options.time_scale or 0], 0, 1e9),
        ("--iterations", [options.iterations], 1, _MOST_RUNS),
        ("--jitter", options.jitter or [], 0, 10),
        ("--runs", [options.runs], 1, _MOST_RUNS),
        ("--seed", [options.seed], 0, 2**63),
    ):
        if not all(low <= value <= high for value in values):
            raise InputError(f"{name}: must be from {low:g} to {high:g}")
    if options.command and (options.jitter or options.iterations > 1):
        raise InputError("--jitter and --iterations are for the job's own calls, not a COMMAND")
    if options.once and not options.command:
        raise InputError("--once: needs a COMMAND after --")


def _summary(result: Emulation) -> str:
    lines = []
    if result.correct is not None:
        wrong = list(result.wrong_collectives)
        where = f", in collectives {wrong}" if wrong else ""
        lines.append(f"correct           {'yes' if result.correct else 'no'}{where}")
    lines.append(f"dark sends        {result.dark_sends}")
    if result.measured_us is not None:
        lines += [
            f"predicted         {result.predicted_us:,.1f} us",
            f"measured          {result.measured_us:,.1f} us, at time scale {result.time_scale:g}",
        ]
    return "\n".join(lines + report_lines(result.settings_made, result.ranks))


def _jitter_report(schedule: Schedule, options: argparse.Namespace) -> str:
    results = [replay(schedule, jitter, options.runs, options.seed) for jitter in options.jitter]
    if options.json:
        return json.dumps([result.model_dump() for result in results])
    predicted_us = schedule.completion_time_us
    lines = [
        f"predicted {predicted_us:,.1f} us; simulated over {options.runs} runs, in us:",
        f"{'jitter':>7}{'mean':>14}{'median':>14}{'p99':>14}{'worst':>14}  mean/predicted",
    ]
    for own in results:
        times = (own.mean_us, own.median_us, own.p99_us, own.worst_us)
        ratio = own.mean_us / predicted_us if predicted_us else 1
        lines.append(f"{own.jitter:>7.1%}{''.join(f'{t:>14,.1f}' for t in times)}  {ratio:>14.3f}")
    return "\n".join(lines)
