"""`swot controller`: drive the switches through one run."""

import argparse
import asyncio
import os
import sys

from ..api.client import Client
from ..models.files import load_wiring
from ..runtime.control.controller import Controller
from ..runtime.drivers.registry import open_drivers
from ..runtime.protocol import Address, checked_token, parse_address
from ..runtime.sources import fetch_controller_plan
from .run_options import add_run_options, report_lines, seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "plan", help="a controller plan, a schedule, or a job's address: http://HOST/v1/jobs/ID"
    )
    parser.add_argument("--wiring", metavar="FILE", help="the cables, for a schedule or a job")
    parser.add_argument(
        "--switch",
        action="append",
        default=[],
        metavar="DRIVER:ADDRESS",
        help="once for each switch, in order: polatis:http://HOST:8008 or emulator:FOLDER",
    )
    parser.add_argument(
        "--listen",
        default="127.0.0.1:29400",
        metavar="HOST:PORT",
        help="where ranks that hold SWOT_TOKEN connect (%(default)s)",
    )
    add_run_options(parser)


def run(options: argparse.Namespace) -> int:
    address = parse_address(options.listen, "--listen")
    timeout_s, patience_s = seconds(options, "timeout"), seconds(options, "patience")
    token = checked_token(os.environ.get("SWOT_TOKEN"))
    wiring = load_wiring(options.wiring) if options.wiring else None
    plan = fetch_controller_plan(options.plan, wiring, Client)
    controller = Controller(plan, open_drivers(plan, options.switch), token, timeout_s, patience_s)

    def on_listening(address: Address) -> None:
        where = f"{address[0]}:{address[1]}"
        print(f"{plan.digest[:19]}: waiting for {plan.nodes} ranks at {where}", file=sys.stderr)

    report = asyncio.run(controller.serve(address, on_listening))
    lines = report_lines(report.settings_made, report.ranks)
    print(report.model_dump_json() if options.json else "\n".join(lines))
    return 0
