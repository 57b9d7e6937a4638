"""Jobs, fabrics and schedules from local files. Only here does a path in a job open a file."""

from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from . import limits
from .documents import read_document
from .errors import InputError
from .fabric import Fabric
from .job import Job
from .matrix_file import load_matrix
from .schedule import Schedule
from .storage import AnyPath, naming, read_text, write
from .wiring_file import load_wiring

__all__ = [
    "load",
    "load_fabric",
    "load_matrix",
    "load_schedule",
    "load_wiring",
    "read_job",
    "write",
]


def load(path: AnyPath) -> Job:
    """Read a job from JSON, YAML or TOML. The path `-` is standard input."""
    document = read_job(path)
    with naming(path):
        return Job.model_validate(document)


def read_job(path: AnyPath) -> dict[str, Any]:
    """A job file's content with its matrix files read, and not yet checked."""
    with naming(path):
        document = _mapping(read_document(path), "a job, with `fabric` and `collectives`")
        if "format" in document and "job" in document:  # a schedule stands for the job it answers
            document = _mapping(document["job"], "a job")
        collectives = document.get("collectives")
        if isinstance(collectives, list):
            document["collectives"] = _with_matrices(collectives, Path(path).parent)
        return document


def load_fabric(path: AnyPath) -> Fabric:
    """Read a file that holds a job's `fabric` object, or a whole job."""
    with naming(path):
        document = _mapping(read_document(path), "a fabric, with `nodes` and `switches`")
        return Fabric.model_validate(document.get("fabric", document))


def load_schedule(path: AnyPath) -> Schedule:
    """Read a schedule's JSON. This checks its form; `verify` checks what it says."""
    with naming(path):
        text = read_text(path, limits.SCHEDULE_FILE_BYTES)
        try:
            return Schedule.model_validate_json(text)
        except ValidationError as error:
            faults = {fault["loc"]: fault for fault in error.errors(include_url=False)}
            if fault := faults.get(("format",)):
                raise InputError(
                    f"has format {fault['input']!r:.20}, and this release reads format 1"
                ) from None
            if () in faults or (("job",) in faults and faults["job",]["type"] == "missing"):
                cause = f" ({faults[()]['msg']})" if () in faults else ""
                raise InputError(
                    f"is not a schedule{cause}; `swot solve JOB -o FILE` writes one"
                ) from None
            raise


def _mapping(document: Any, what: str) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise InputError(f"must hold {what}")
    return document


def _with_matrices(collectives: list[Any], folder: Path) -> list[Any]:
    read = cache(lambda name: load_matrix(folder / Path(name).expanduser()))
    cells = 0

    def resolve(value: Any, field: str) -> Any:
        nonlocal cells
        if not isinstance(value, str):
            return value
        try:
            cells += len(read(value)) ** 2
            if cells > limits.TABLE_CELLS:
                raise InputError(
                    f"the matrices pass the limit of {limits.TABLE_CELLS} cells in all"
                )
            return read(value)
        except (InputError, RuntimeError) as error:  # the second: `~name` is nobody's home
            raise InputError(f"{field}: {error}") from None

    resolved = []
    for index, collective in enumerate(collectives):
        if isinstance(collective, dict):
            collective, field = dict(collective), f"collectives[{index}]"
            if "matrix" in collective:
                collective["matrix"] = resolve(collective["matrix"], f"{field}.matrix")
            if isinstance(collective.get("matrices"), list):
                collective["matrices"] = [
                    resolve(matrix, f"{field}.matrices[{group}]")
                    for group, matrix in enumerate(collective["matrices"])
                ]
        resolved.append(collective)
    return resolved
