"""`swot import`: a trace in, a job out."""

import sys
from argparse import ArgumentParser, Namespace

from ..models.files import load_fabric
from ..models.storage import STANDARD_STREAM, check_writable, write
from ..workloads.traces import FORMATS, Imported, import_trace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "trace",
        metavar="TRACE",
        help="a PyTorch profiler trace, an NCCL log, an AICB workload or an instance.toml, "
        "plain or gzip; a folder with a file for each rank; or - for standard input",
    )
    parser.add_argument("--format", choices=FORMATS, help="by default, told from the content")
    add_fabric_and_output(parser, needs_fabric=False)


def add_fabric_and_output(parser: ArgumentParser, *, needs_fabric: bool) -> None:
    parser.add_argument(
        "--fabric", metavar="FILE", required=needs_fabric, help="holds a job's `fabric` object"
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", default=STANDARD_STREAM, help="save the job there"
    )


def run(options: Namespace) -> int:
    check_writable(options.output, [options.trace, options.fabric])
    fabric = load_fabric(options.fabric) if options.fabric else None
    return deliver(import_trace(options.trace, fabric, format=options.format), options.output)


def deliver(imported: Imported, output: str) -> int:
    write(output, imported.to_json())
    print(imported.summary(), file=sys.stderr)
    return 0
