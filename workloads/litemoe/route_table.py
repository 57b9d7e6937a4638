"""A trace as separated text: one row for each expert that a token chose in a layer."""

import math
import re
import unicodedata
from contextlib import suppress

import numpy as np

from ...models.base import Ints
from ...models.errors import InputError
from .columns import Columns, whole_number
from .trace import Request, Trace, check_shape, in_natural_order, shares_of

_SPELLINGS = {
    "request": "turn req sequence seq",
    "task": "",
    "phase": "",
    "step": "token position pos",
    "layer": "",
    "expert": "",
    "weight": "gate gate_weight routing_weight score prob probability",
    "expert_bytes": "",
}
_UNNAMED = {
    3: ("step", "layer", "expert"),
    4: ("step", "layer", "expert", "weight"),
    5: ("request", "step", "layer", "expert", "weight"),
    9: ("request", "phase", "step", "layer", "", "expert", "weight", "", "expert_bytes"),
}
_PHASES = {"0": 0, "prefill": 0, "prompt": 0, "1": 1, "decode": 1, "generate": 1}


def read_routes(text: str, task: str) -> Trace:
    columns = Columns(text, _SPELLINGS, ("step", "layer", "expert"), _UNNAMED)
    token, requests = _tokens(columns, task)
    layer, layer_names = _numbered(columns, "layer")
    expert, expert_names = _experts(columns, layer, text)
    weight = np.ones(len(columns))
    if "weight" in columns:
        weight = np.array(columns.read("weight", _weight, "a number, 0 or more"))
    layers, width = len(layer_names), len(expert_names)
    check_shape(1, layers, 1, width)

    routes, first, same = np.unique(
        (token * layers + layer) * width + expert, return_index=True, return_inverse=True
    )
    for row in np.flatnonzero(weight != weight[first[same]])[:1]:
        raise InputError(
            f"line {columns.line(row)} repeats the route of line {columns.line(first[same[row]])} "
            "with another weight; if they are of different requests, add a `request` column"
        )
    visit = routes // width
    choice = np.arange(len(routes)) - np.searchsorted(visit, visit)
    shape = (int(token.max()) + 1, layers, int(choice.max()) + 1)
    check_shape(*shape, width)
    experts, weights = np.zeros(shape, np.int16), np.full(shape, -1.0)
    experts[token[first], layer[first], choice] = expert[first]
    weights[token[first], layer[first], choice] = weight[first]
    return Trace(
        experts,
        shares_of(weights, weights >= 0),
        requests,
        tuple(expert_names),
        _expert_bytes(columns, layer, layer_names, text),
        "weight" in columns,
    )


def _name(cell: str) -> str:
    with suppress(ValueError):
        return str(whole_number(cell))
    if cell.lower() in ("nan", "na", "n/a", "#n/a", "null", "none"):
        raise ValueError(cell)
    return cell[:200]


def _task(cell: str) -> str:
    return unicodedata.normalize("NFC", cell)


def _weight(cell: str) -> float:
    weight = float(cell.removesuffix("%").replace(",", "."))
    if not (math.isfinite(weight) and 0 <= weight < 1e30):
        raise ValueError(cell)
    return weight / 100 if cell.endswith("%") else weight


def _numbered(columns: Columns, column: str) -> tuple[Ints, list[str]]:
    cells = columns.read(column, _name, "a number or a name")
    names = in_natural_order(cells)
    if column == "request" and not all(name.isdigit() for name in names):
        names = list(dict.fromkeys(cells))  # random ids say nothing about who came first
    number = {name: position for position, name in enumerate(names)}
    return np.array([number[cell] for cell in cells]), names


def _tokens(columns: Columns, task: str) -> tuple[Ints, tuple[Request, ...]]:
    """Each row's token, and the requests."""
    rows = len(columns)
    step, step_names = _numbered(columns, "step")
    tasks = columns.read("task", _task, "a name") if "task" in columns else [task] * rows
    request: Ints = np.zeros(rows, int)
    if "request" in columns:
        request = _numbered(columns, "request")[0]
    first_row: dict[int, int] = {}
    for row, number in enumerate(request.tolist()):
        if tasks[row] != tasks[earlier := first_row.setdefault(number, row)]:
            raise InputError(
                f"line {columns.line(row)}: task is {tasks[row][:50]!r}, but the same request has "
                f"{tasks[earlier][:50]!r} on line {columns.line(earlier)}; give each its own id"
            )
    phase = np.ones(rows, int)
    if "phase" in columns:
        expected = "prefill (0) or decode (1)"
        phase = np.array(columns.read("phase", lambda c: _PHASES[_name(c).lower()], expected))
    _, first, token = np.unique(
        (request * 2 + phase) * len(step_names) + step, return_index=True, return_inverse=True
    )
    starts = np.searchsorted(request[first], np.arange(request.max() + 2)).tolist()
    prompts = np.bincount(request[first], phase[first] == 0).astype(int).tolist()
    return token, tuple(
        Request.of(tasks[first[start]], start, prompt, stop)
        for start, stop, prompt in zip(starts, starts[1:], prompts, strict=False)
    )


def _experts(columns: Columns, layer: Ints, text: str) -> tuple[Ints, list[str]]:
    expert, names = _numbered(columns, "expert")
    if "-1" in names:
        line = columns.line(int(np.argmax(expert == names.index("-1"))))
        raise InputError(f"line {line}: expert is -1; leave out the rows of unused choices")
    declared = re.search(r"^\W*#.*\bn_expert=(\d{1,4})\b", text[:100_000], re.MULTILINE)
    if declared and set(names) <= set(every := [str(n) for n in range(int(declared[1]))]):
        return np.array(names, int)[expert], every
    pairs, pair = np.unique(layer * len(names) + expert, return_inverse=True)
    if len(pairs) == len(names) and layer.max() > 0:  # ids run on from layer to layer
        owner = pairs // len(names)
        expert = (np.arange(len(pairs)) - np.searchsorted(owner, owner))[pair]
        names = [str(n) for n in range(expert.max() + 1)]
    return expert, names


def _expert_bytes(
    columns: Columns, layer: Ints, names: list[str], text: str
) -> tuple[int, ...] | None:
    """From comments, or from a column that may hold 0 wherever nothing was loaded."""
    pattern = r"^\W*# *layer=(\d+) +expert_bytes=(\d{1,15})\b"
    declared = dict(re.findall(pattern, text[:100_000], re.MULTILINE))
    sizes = np.array([int(declared.get(name, 0)) for name in names])
    if "expert_bytes" in columns and not sizes.all():
        np.maximum.at(sizes, layer, columns.counts("expert_bytes", "a count of bytes"))
    return tuple(np.where(sizes, sizes, sizes.max()).tolist()) if sizes.any() else None
