"""`swot serve`: the REST API and the web page."""

import argparse

from ..models.errors import InputError
from . import worker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host", default="127.0.0.1", help="any but a loopback address needs SWOT_API_KEYS"
    )
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: 8000)")
    parser.add_argument(
        "--no-worker", action="store_true", help="leave stored jobs to `swot worker` processes"
    )
    worker.add_arguments(parser)


def run(options: argparse.Namespace) -> int:
    if not 0 <= options.port < 2**16:
        raise InputError("--port: must be from 0 to 65535")
    settings = worker.prepare(options)
    from ..api.server.listener import serve

    serve(settings, options.host, options.port, solves_jobs=not options.no_worker)
    return 0
