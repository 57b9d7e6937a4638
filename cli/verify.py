"""`swot verify`: check a schedule. Exits 1 if it is invalid, and 2 if it cannot be read."""

import argparse

from ..models.quantities import format_duration
from ..models.schedule import Schedule
from ..optimizer.reports.summary import contents
from ..optimizer.reports.text import headline
from ..runtime.sources import fetch_schedule
from .job_options import add_server_argument, client_at, client_of

SCHEDULE_HELP = "a JSON file, - for standard input, or a stored job's address"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("schedule", metavar="SCHEDULE", help=SCHEDULE_HELP)
    add_server_argument(parser)


def verified_schedule(options: argparse.Namespace) -> Schedule:
    schedule = fetch_schedule(options.schedule, client_at)
    if options.server:
        with client_of(options) as client:
            client.verify(schedule)
    else:
        from ..optimizer.verifier import verify

        verify(schedule)
    return schedule


def run(options: argparse.Namespace) -> int:
    schedule = verified_schedule(options)
    print(f"valid: {headline(schedule.job)}, in {format_duration(schedule.completion_time_us)}")
    print(contents(schedule))
    print(schedule.digest)
    return 0
