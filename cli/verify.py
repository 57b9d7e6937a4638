"""`swot verify`: check a schedule. Exits 1 if it is invalid, and 2 if it cannot be read."""

import argparse

from ..models.files import load_schedule
from ..models.quantities import format_duration
from ..models.schedule import Schedule
from ..optimizer.reports.summary import contents
from ..optimizer.reports.text import headline
from .job_options import add_server_argument, client_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("schedule", metavar="SCHEDULE", help="a JSON file; - is standard input")
    add_server_argument(parser)


def verified_schedule(options: argparse.Namespace) -> Schedule:
    schedule = load_schedule(options.schedule)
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
