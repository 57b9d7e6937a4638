"""`swot compare`: schedule every algorithm that fits a job, and set them side by side."""

import argparse
import json

from ..optimizer.reports.comparison import comparison, comparison_records
from .job_options import add_job_arguments, add_server_argument, client_of, job_of
from .progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    add_server_argument(parser)
    parser.add_argument("--json", action="store_true", help="print the rows as JSON")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def run(options: argparse.Namespace) -> int:
    job = job_of(options)
    with Progress(quiet=options.quiet):
        if options.server:
            with client_of(options) as client:
                schedule = client.compare(job)
        else:
            from ..optimizer.solve import compare

            schedule = compare(job)
    print(json.dumps(comparison_records(schedule)) if options.json else comparison(schedule))
    return 0
