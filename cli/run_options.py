"""Options that `swot controller` and `swot emulate` share."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence

from ..models.errors import InputError
from ..models.quantities import parse_time
from ..models.storage import naming
from ..runtime.control.controller import PATIENCE_S, TIMEOUT_S
from ..runtime.protocol import Report


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        default=f"{TIMEOUT_S:g} s",
        metavar="TIME",
        help="end the run when a rank, a switch or a transfer is silent this long (%(default)s)",
    )
    parser.add_argument(
        "--patience",
        default=f"{PATIENCE_S:g} s",
        metavar="TIME",
        help="how long a call waits for calls planned ahead of it that have not come (%(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def seconds(options: Namespace, name: str) -> float:
    with naming(f"--{name}"):
        if not (time_us := parse_time(getattr(options, name))):
            raise InputError("must be above 0")
    return time_us / 1e6


def report_lines(settings_made: int, ranks: Sequence[Report]) -> list[str]:
    """The controller's report, with the ranks' calls added up."""
    causes = sum((Counter(report.packet) for report in ranks), Counter[str]())
    planned = sum(report.planned_calls for report in ranks)
    calls = f"{planned} on the plan, {causes.total()} on the packet network"
    lines = [f"settings made     {settings_made}"]
    if ranks:
        lines.append(f"calls             {calls}, over {len(ranks)} ranks")
    return lines + [f"  {count:>6}  {cause}" for cause, count in causes.most_common()]
