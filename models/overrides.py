"""Setting a job's fields by path, as flags and sweeps do."""

import re
from collections.abc import Mapping
from typing import Any

from .base import Input, nearest
from .collective import Collective
from .errors import InputError
from .fabric import Fabric
from .job import Job, SolverOptions

_PATH = re.compile(r"[a-z_]+(\.[a-z_]+|\.\d{1,9}|\[(\d{1,9}|\*)?\])*")
EVERY = "*"

_PARTS: dict[str, type[Input]] = {
    "fabric": Fabric,
    "collectives": Collective,
    "solver": SolverOptions,
}
# A field's own name stands for its path. That of a collective means every collective that has it.
_SHORT_NAMES = (
    {name: f"collectives[{EVERY}].{name}" for name in Collective.model_fields}
    | {name: f"solver.{name}" for name in SolverOptions.model_fields}
    | {name: f"fabric.{name}" for name in Fabric.model_fields}
    | {name: name for name in Job.model_fields}
)
# What a field takes the place of, as it would otherwise clash with that or lose to it.
_DISPLACED = {
    "fabric.bandwidth": ("node_bandwidth",),
    "fabric.node_bandwidth": ("bandwidth",),
    "fabric.preset": ("reconfiguration", "ports"),
}


def full_path(path: str) -> str:
    """`size` as `collectives[*].size`, and `collectives.0.size` as `collectives[0].size`."""
    if len(path) > 200 or not _PATH.fullmatch(path):
        raise InputError(
            f"{path[:100]!r} is no field path; write it like `fabric.nodes` or "
            "`collectives[0].size`"
        )
    head = re.split(r"[.\[]", path)[0]
    if head not in _SHORT_NAMES:
        raise InputError(f"unknown field {head!r}; {nearest(head, _SHORT_NAMES)}")
    path = _SHORT_NAMES[head] + path.removeprefix(head)
    path = re.sub(r"\.(\d+)", r"[\1]", path).replace("[]", f"[{EVERY}]")
    path = path.replace("collectives.", f"collectives[{EVERY}].")
    part, *fields = re.findall(r"[a-z_]+", path)
    known = _PARTS[part].model_fields if part in _PARTS else ()
    if fields and known and fields[0] not in known:
        raise InputError(f"unknown field {fields[0]!r} of {part}; {nearest(fields[0], known)}")
    return path


def with_values(document: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A job's document with these fields set. The original is left as it was."""
    changed = dict(document)
    cleared = {name: None for path in values for name in _DISPLACED.get(full_path(path), ())}
    for path, value in (*cleared.items(), *values.items()):
        parts = re.findall(r"[^.\[\]]+", full_path(path))
        try:
            changed = _set(changed, parts, value)
        except LookupError as fault:
            raise InputError(f"{path}: {fault.args[0]}") from None
    return changed


def _set(holder: Any, parts: list[str], value: Any) -> Any:
    if not parts:
        return value
    part, rest = parts[0], parts[1:]
    if part != EVERY and not part.isdigit():
        if not isinstance(holder, dict | None):
            raise LookupError(f"the job has no object there to hold `{part}`")
        kept = holder or {}
        return kept | {part: _set(kept.get(part), rest, value)}
    if not isinstance(holder, list | tuple):
        raise LookupError("the job has no list there")
    if part != EVERY and int(part) >= len(holder):
        raise LookupError(f"that list has {len(holder)} entries, so no position {part}")
    chosen = _takers(holder, rest) if part == EVERY else {int(part)}
    return [_set(item, rest, value) if n in chosen else item for n, item in enumerate(holder)]


def _takers(items: list[Any] | tuple[Any, ...], rest: list[str]) -> set[int]:
    """The entries that `[*]` means: all, less collectives that such a field has no place in."""

    def takes(item: Any) -> bool:
        if not isinstance(item, dict):
            return True
        if rest == ["size"]:
            return item.get("size") is not None
        return rest != ["algorithm"] or str(item.get("kind")).lower() not in ("compute", "custom")

    return {n for n, item in enumerate(items) if takes(item)} or set(range(len(items)))
