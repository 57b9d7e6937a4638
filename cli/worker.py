"""`swot worker`: solve the jobs in a shared database."""

import argparse
import signal
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..api.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--solvers",
        type=int,
        metavar="N",
        help="jobs solved at once by each process on this database "
        "(default: one per core on SQLite, 1 on PostgreSQL)",
    )
    parser.add_argument(
        "--log-level", type=str.lower, choices=("debug", "info", "warning", "error"), default="info"
    )
    parser.epilog = (
        "SWOT_DATABASE_URL names the store (default: SQLite in your data folder). "
        "docs/service.md lists the other settings."
    )


def prepare(options: argparse.Namespace) -> "Settings":
    """What `swot serve` shares: settings, logs, and a clean stop on SIGTERM."""
    from ..api.logs import configure_logs
    from ..api.settings import Settings

    configure_logs(options.log_level)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    return Settings.from_environment(solvers=options.solvers)


def run(options: argparse.Namespace) -> int:
    settings = prepare(options)
    from ..api.engine.engine import running_engine

    with running_engine(settings) as engine:
        print(f"swot is solving the jobs in {engine.database}", flush=True)
        while True:
            signal.pause()
