"""A job from a file, from flags, or from a file with flags over it."""

import argparse
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..models.errors import InputError
from ..models.files import load_matrix, read_job
from ..models.job import Job
from ..models.overrides import with_values
from ..models.storage import naming

if TYPE_CHECKING:
    from ..api.client import Client

# Each flag sets the field of its own name: (what it takes, help).
_FLAGS = {
    "fabric": {
        "nodes": ("N", "how many nodes"),
        "switches": ("N", "how many optical switches"),
        "bandwidth": ("RATE", "of one port, one way, such as 400Gbps"),
        "node_bandwidth": ("RATE", "of all a node's ports together, instead"),
        "reconfiguration": ("TIME", "the switch's own delay, such as 200us"),
        "link_up": ("TIME", "further time until the NICs can send (default 0)"),
        "latency": ("TIME", "paid by each piece (default 20us)"),
        "ports": ("N", "how many nodes a switch can take"),
        "preset": ("NAME", "ports and delay of a real switch, such as polatis"),
    },
    "collective": {
        "kind": ("KIND", "allreduce, reduce_scatter, allgather, alltoall, broadcast, ..."),
        "size": ("SIZE", "the whole buffer, as in nccl-tests, such as 32MB"),
        "matrix": ("FILE", "for alltoallv: a CSV or .npy file of bytes from row to column"),
        "dtype": ("TYPE", "as torch names it (default float32)"),
        "algorithm": ("NAME", "auto (the default), ring, halving_doubling, pairwise, ..."),
        "root": ("N", "for broadcast and reduce (default 0)"),
    },
    "solver": {
        "start": ("HOW", "preset (the default), cold or repeat"),
        "max_scratch": ("SIZE", "the most scratch memory that a rank may use"),
        "time_limit": ("TIME", "keep improving and proving for this long, such as 30s"),
        "gap": ("SHARE", "stop this close to the lower bound (default 0.0001)"),
        "backend": ("NAME", "of the exact model: scip (the default), cbc, gurobi or cplex"),
    },
}
_EXAMPLE = (
    "--nodes 256 --switches 8 --bandwidth 100Gbps --reconfiguration 200us "
    "--kind allreduce --size 32MB"
)


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "job", nargs="?", metavar="JOB", help="a JSON, YAML or TOML file; - is standard input"
    )
    groups = {title: parser.add_argument_group(f"{title} (overrides JOB)") for title in _FLAGS}
    for title, flags in _FLAGS.items():
        for field, (metavar, purpose) in flags.items():
            groups[title].add_argument(
                f"--{field.replace('_', '-')}", metavar=metavar, help=purpose
            )
    groups["fabric"].add_argument(
        "--duplex", action=argparse.BooleanOptionalAction, help="a to b forces b to a"
    )
    groups["fabric"].add_argument(
        "--failed",
        action="append",
        default=[],
        metavar="N[,N...]",
        help="leave these switches out, as well as those that JOB marks failed",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="FIELD=VALUE",
        help="set any field, such as 'collectives[2].size=1GB'; the value is YAML",
    )


def add_server_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--server", metavar="URL", help="have `swot serve` do it, with the key in SWOT_API_KEY"
    )


def client_of(options: argparse.Namespace) -> "Client":
    return client_at(options.server)


def client_at(url: str) -> "Client":
    from ..api.client import Client

    return Client(url)


def job_of(options: argparse.Namespace) -> Job:
    return job_from(job_document(options), options)


def job_from(
    document: dict[str, Any], options: argparse.Namespace, further: Mapping[str, Any] | None = None
) -> Job:
    """The job with the flags, and then the `further` fields, set."""
    values = _flag_values(options) | dict(further or {})
    if not options.job and not values:
        raise InputError(f"give a job file, or flags such as\n  {_EXAMPLE}")
    document = with_values(document, values)
    if options.failed and isinstance(fabric := document.get("fabric"), dict):
        known = fabric.get("failed") or []
        if isinstance(known, list):
            added = [number for listed in options.failed for number in listed.split(",")]
            document = with_values(document, {"failed": [*known, *added]})
    if values or options.failed:  # a fault may be a flag's, so the file is not named
        return Job.model_validate(document)
    with naming(options.job):
        return Job.model_validate(document)


def job_document(options: argparse.Namespace) -> dict[str, Any]:
    if options.job:
        return read_job(options.job)
    return {"fabric": {}, "collectives": [{"kind": "alltoallv"} if options.matrix else {}]}


def assignment(text: str, flag: str, example: str) -> tuple[str, str]:
    field, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{flag}: write it like {example!r}, not {text!r}")
    return field.strip().replace("-", "_"), value


def _flag_values(options: argparse.Namespace) -> dict[str, Any]:
    fields = [field for flags in _FLAGS.values() for field in flags]
    values = {field: getattr(options, field) for field in (*fields, "duplex")}
    values = {field: value for field, value in values.items() if value is not None}
    if options.matrix:
        values["matrix"] = load_matrix(options.matrix)
    for text in options.set:
        from ..models.strict_yaml import parse_yaml

        field, value = assignment(text, "--set", "fabric.nodes=64")
        with naming(f"--set {field}"):
            values[field] = parse_yaml(value)
    return values
