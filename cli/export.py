"""`swot export`: what is derived from a schedule or a job, and the formats' JSON Schemas."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from ..models.errors import InputError
from ..models.files import load_wiring
from ..models.job import Job
from ..models.plans import ControllerPlan, ShimPlan
from ..models.quantities import parse_time
from ..models.schedule import Schedule
from ..models.storage import STANDARD_STREAM, check_writable, naming, replacing, write
from ..models.sweep import Sweep
from ..models.wiring import Wiring
from .job_options import add_job_arguments, add_server_argument, job_of
from .verify import SCHEDULE_HELP, verified_schedule

_SCHEMAS: dict[str, type[BaseModel]] = {
    "job": Job,
    "schedule": Schedule,
    "shim": ShimPlan,
    "controller": ControllerPlan,
    "wiring": Wiring,
    "sweep": Sweep,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_subparsers(required=True, metavar="FORMAT", dest="format")

    def add(
        name: str, purpose: str, export: Callable[[argparse.Namespace], None]
    ) -> argparse.ArgumentParser:
        subparser = formats.add_parser(name, help=purpose, description=purpose)
        subparser.add_argument(
            "-o",
            "--output",
            default=STANDARD_STREAM,
            required=name == "model",
            metavar="PATH",
            help=".lp or .mps" if name == "model" else "default: standard output",
        )
        subparser.set_defaults(export=export)
        return subparser

    shim = add("shim", "one rank's plan, or all ranks' in the folder that -o names", _shim)
    shim.add_argument("--rank", type=int, metavar="N")
    plans = [
        shim,
        add("controller", "the controller plan", _controller),
        add("polatis", "the controller plan as SCPI commands for Polatis switches", _controller),
        add("sonic", "the controller plan as SONiC OCS tables", _controller),
    ]
    gantt = add("gantt", "a Gantt chart: SVG, or PNG or PDF by the name of -o", _gantt)
    gantt.add_argument("--window", nargs=2, metavar=("FROM", "TO"), help="such as 0 2ms")
    for subparser in (*plans, gantt, add("perfetto", "a trace for ui.perfetto.dev", _perfetto)):
        subparser.add_argument("schedule", metavar="SCHEDULE", help=SCHEDULE_HELP)
        add_server_argument(subparser)
    for subparser in plans:
        subparser.add_argument("--wiring", metavar="FILE", help="hosts, interfaces and ports")
    add_job_arguments(add("model", "a job's exact model, for any MILP solver", _model))
    add("schema", "a format's JSON Schema", _schema).add_argument("of", choices=_SCHEMAS)


def run(options: argparse.Namespace) -> int:
    if options.format != "shim" or options.rank is not None:
        inputs = [getattr(options, name, None) for name in ("schedule", "wiring", "job")]
        check_writable(options.output, inputs=inputs)
    options.export(options)
    return 0


def _wiring(options: argparse.Namespace) -> Wiring | None:
    return load_wiring(options.wiring) if options.wiring else None


def _shim(options: argparse.Namespace) -> None:
    from tqdm import tqdm

    from ..optimizer.plans import ShimPlanner

    if options.rank is None and options.output == STANDARD_STREAM:
        raise InputError("give --rank N for one rank's plan, or -o FOLDER for every rank's")
    wiring = _wiring(options)
    schedule = verified_schedule(options)
    planner = ShimPlanner(schedule, wiring)
    if options.rank is not None:
        write(options.output, planner.plan(options.rank).model_dump_json() + "\n")
        return
    folder = Path(options.output)
    folder.mkdir(parents=True, exist_ok=True)
    for rank in tqdm(range(schedule.job.fabric.nodes), unit="rank", leave=False, disable=None):
        write(folder / f"rank-{rank}.json", planner.plan(rank).model_dump_json() + "\n")


def _controller(options: argparse.Namespace) -> None:
    from ..optimizer.plans import controller_plan

    wiring = _wiring(options)
    plan = controller_plan(verified_schedule(options), wiring)
    if options.format == "controller":
        write(options.output, plan.model_dump_json() + "\n")
        return
    from ..runtime.drivers.exports import polatis_scpi, sonic_tables

    write(options.output, polatis_scpi(plan) if options.format == "polatis" else sonic_tables(plan))


def _gantt(options: argparse.Namespace) -> None:
    from ..optimizer.reports.figures import image_format
    from ..optimizer.reports.gantt import gantt

    chosen = "svg" if options.output == STANDARD_STREAM else image_format(options.output)
    with naming("--window"):
        window = options.window and (parse_time(options.window[0]), parse_time(options.window[1]))
    write(options.output, gantt(verified_schedule(options), chosen, window))


def _perfetto(options: argparse.Namespace) -> None:
    from ..optimizer.reports.perfetto import perfetto

    write(options.output, perfetto(verified_schedule(options)))


def _model(options: argparse.Namespace) -> None:
    if Path(options.output).suffix.lower() not in (".lp", ".mps"):
        raise InputError(f"{options.output}: a model's name must end in .lp or .mps")
    job = job_of(options)
    from ..optimizer.exact import write_model

    with replacing(options.output) as draft:
        write_model(job, draft)


def _schema(options: argparse.Namespace) -> None:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    write(
        options.output,
        json.dumps(dialect | _SCHEMAS[options.of].model_json_schema(), indent=2) + "\n",
    )
