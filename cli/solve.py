"""`swot solve`: schedule a job."""

import argparse
import sys
from contextlib import suppress

from ..models.errors import InputError, SwotError
from ..models.job import Job
from ..models.schedule import Schedule
from ..models.storage import STANDARD_STREAM, check_writable, write
from ..optimizer.reports.summary import summary
from .job_options import add_job_arguments, add_server_argument, client_of, job_of
from .progress import Progress

INTERRUPTED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    add_server_argument(parser)
    parser.add_argument(
        "--store",
        action="store_true",
        help="keep the job on the --server and print its address, which serves as a schedule",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="save the schedule")
    parser.add_argument("--json", action="store_true", help="print the schedule, not a summary")
    parser.add_argument("--all", action="store_true", help="list every collective of a long job")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def run(options: argparse.Namespace) -> int:
    if options.store and not options.server:
        raise InputError("--store: needs --server URL")
    if options.store and (options.json or options.output == STANDARD_STREAM):
        raise InputError("--store: prints the job's address, so save the schedule with -o FILE")
    job = job_of(options)
    if options.output:
        check_writable(options.output, inputs=[options.job])
    progress, code = Progress(quiet=options.quiet), 0
    try:
        with progress:
            schedule = _solve(job, options, progress)
    except KeyboardInterrupt:
        if progress.best is None:
            raise
        schedule, code = progress.best, INTERRUPTED
        print("swot: interrupted; this is the best schedule so far", file=sys.stderr)
    targets = dict.fromkeys(filter(None, (options.output, options.json and STANDARD_STREAM)))
    for target in targets:
        write(target, schedule.model_dump_json() + "\n")
    if STANDARD_STREAM not in targets:
        stream = sys.stderr if options.store else sys.stdout
        print(summary(schedule, every_collective=options.all), file=stream)
    return code


def _solve(job: Job, options: argparse.Namespace, progress: Progress) -> Schedule:
    if options.store:
        return _store(job, options, progress)
    if options.server:
        with client_of(options) as client:
            return client.solve(job, on_progress=progress)
    from ..optimizer.solve import solve

    return solve(job, on_progress=progress)


def _store(job: Job, options: argparse.Namespace, progress: Progress) -> Schedule:
    with client_of(options) as client:
        job_id = client.submit(job).id
        print(f"{options.server.rstrip('/')}/v1/jobs/{job_id}", flush=True)
        try:
            return client.wait(job_id, progress)
        except KeyboardInterrupt:
            with suppress(SwotError):
                client.cancel(job_id)
            raise
