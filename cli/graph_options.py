"""What `swot pacer` and `swot dgt` share: their flags, and how they hand over results."""

import json
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from importlib import import_module
from typing import Any, TypeVar

from pydantic import BaseModel

from ..models.errors import InputError
from ..models.fabric import Fabric
from ..models.files import load_fabric
from ..models.job import Job
from ..models.quantities import format_size
from ..models.storage import STANDARD_STREAM, check_writable, write

Settings = TypeVar("Settings", bound=BaseModel)


def add_graph_arguments(parser: ArgumentParser, planner: str) -> None:
    """A flag for each of the planner's settings. It loads here, so a missing extra is reported."""
    try:
        settings = import_module(f"..workloads.{planner}", __package__).Settings
    except InputError as error:
        parser.exit(2, f"swot: {error}\n")
    parser.add_argument("edges", metavar="EDGES", help="an edge list, as text or .gz")
    parser.add_argument("--parts", required=True, metavar="N", help="how many workers train")
    parser.add_argument(
        "--columns", type=_listed, metavar="A,B", help="which to read, by name or number from 1"
    )
    for name, field in settings.model_fields.items():
        flag, default = f"--{name.replace('_', '-')}", field.default
        if field.annotation is bool:
            parser.add_argument(flag, action="store_true", default=None, help=field.description)
        elif not field.is_required():
            shown = "" if default is None else f" (default: {_spelled(default)})"
            kind = {tuple: _listed, float: _share}.get(type(default), str)
            parser.add_argument(flag, type=kind, metavar="X", help=f"{field.description}{shown}")
    parser.add_argument("--fabric", metavar="FILE", help=f"(default: {_default_fabric()})")
    parser.add_argument("-o", "--output", metavar="FILE", help="save the plan's arrays as .npz")
    parser.add_argument("--job", metavar="FILE", help="save the traffic as a job; - prints it")
    parser.add_argument("--plot", metavar="FILE", help="save a chart as .png, .svg or .pdf")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def settings_of(options: Namespace, settings: type[Settings]) -> Settings:
    return settings.model_validate({name: getattr(options, name) for name in settings.model_fields})


def prepare(options: Namespace, parts: int, *other_inputs: str | None) -> Fabric:
    """Refuse bad outputs before the work, and give the fabric."""
    from ..workloads.graphs.chart import check_chart_path
    from ..workloads.graphs.cluster import fabric_for

    taken = [options.edges, options.fabric, *other_inputs]
    if STANDARD_STREAM in (options.output, options.plot):
        raise InputError("--output and --plot each need a file's name")
    for path in filter(None, (options.output, options.job, options.plot)):
        check_writable(path, taken)
        taken.append(path)
    if options.plot:
        check_chart_path(options.plot)
    return fabric_for(parts, load_fabric(options.fabric) if options.fabric else None)


def save_job(path: str, job: Job) -> None:
    write(path, job.model_dump_json(exclude_unset=True) + "\n")


def byte_lines(ours: Mapping[str, int], baselines: Mapping[str, int]) -> dict[str, str]:
    """Each row's size, and for a peer how the first row compares."""
    least = next(iter(ours.values()))
    lines = {name: f"{format_size(size):>9}" for name, size in ours.items()}
    for name, size in baselines.items():
        saving = 1 - least / size if size else 0
        lines[name] = (
            f"{format_size(size):>9}  {abs(saving):4.0%} {'saved' if saving >= 0 else 'lost'}"
        )
    return lines


def show(options: Namespace, report: dict[str, Any], settings: BaseModel, lines: list[str]) -> None:
    stream = sys.stderr if options.job == STANDARD_STREAM else sys.stdout
    if options.json:
        print(json.dumps(report | {"settings": settings.model_dump(mode="json")}), file=stream)
        return
    assumed = [
        f"{name.replace('_', '-')} {_spelled(value)}"
        for name, value in settings
        if name not in settings.model_fields_set and value is not None and value is not False
    ]
    print(*lines, f"Assumed: {', '.join(assumed) or 'no settings'}", sep="\n", file=stream)
    if not options.fabric:
        print(f"Assumed fabric: {_default_fabric()}", file=stream)


def _default_fabric() -> str:
    from ..workloads.graphs.cluster import DEFAULT_FABRIC

    fields = "{switches} switches, {bandwidth}, {reconfiguration} reconfiguration"
    return f"a node for each part, {fields.format_map(DEFAULT_FABRIC)}"


def _spelled(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _listed(text: str) -> list[str]:
    return re.split(r"\s*,\s*", text.strip("[]() "))


def _share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


_share.__name__ = "number"  # argparse puts the name in its message
