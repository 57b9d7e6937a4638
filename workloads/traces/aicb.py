"""AICB workloads, run in the order in which SimAI runs them."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from ...models import limits
from ...models.base import nearest
from ...models.collective import GroupPattern
from ...models.errors import InputError
from ...models.fabric import Fabric
from .imported import Imported, Notes
from .iteration import Iteration, Thread, given_fabric
from .layout import ORDER, Layout
from .source import Source, only

MARK = re.compile(
    r"^[ \t\"]*(HYBRID_[A-Z_]+(?!\w)|(?:DATA|MODEL|MICRO|DISTRIBUTED_INFERENCE)(?=[\s,;\"]*$))",
    re.MULTILINE | re.IGNORECASE,
)

_POLICIES = ("HYBRID_TRANSFORMER_FWD_IN_BCKWD", "HYBRID_TRANSFORMER", "DATA")
_KINDS = {
    "ALLREDUCE": "allreduce", "ALLGATHER": "allgather", "REDUCESCATTER": "reduce_scatter",
    "ALLTOALL": "alltoall", "BROADCAST": "broadcast", "REDUCE": "reduce",
}  # fmt: skip
_SUFFIXES = {"": None, "_EP": "expert", "_DP_EP": "expert_data"}
_COLLECTIVES = {
    name + suffix: (kind, group)
    for name, kind in _KINDS.items()
    for suffix, group in _SUFFIXES.items()
}
_DEGREES = ("model_parallel_npu_group", "ep", "pp", "vpp", "ga", "all_gpus")
_WORD = re.compile(r"[^\s,;\"]+")
_FIELDS = 12
_TICKS_PER_US = 1000  # SimAI's CLOCK_PERIOD is one nanosecond


class _Phase(NamedTuple):
    compute_us: float
    collective: str
    size: int


class _Row(NamedTuple):
    name: str
    forward: _Phase
    backward: _Phase
    weights: _Phase


def read(sources: Iterable[Source], fabric: Fabric | None, notes: Notes) -> Imported:
    source, fabric = only(sources), given_fabric(fabric)
    header, rows = _parse(source, notes)
    if "all_gpus" not in header:
        notes.assume(f"the header has no `all_gpus`, so it runs on all {fabric.nodes} nodes")
    iteration = Iteration(fabric, header.get("all_gpus", fabric.nodes), notes)
    layout = Layout.of(
        iteration.ranks,
        tensor=header.get("model_parallel_npu_group", 1),
        expert=header.get("ep", 1),
        pipeline=header.get("pp", 1),
    )
    notes.assume(ORDER)
    notes.assume("times are nanoseconds, and elements bfloat16 (bytes where a size is odd)")
    notes.assume("weight-gradient collectives queue beside compute, and all others stop it")
    notes.leave_out("the rows' update times", 0)
    thread, sends = Thread(iteration), _pipeline_sends(header, len(rows), notes)

    def fields(row: _Row, phase: _Phase, group: str) -> dict[str, Any] | None:
        thread.compute(phase.compute_us)
        if phase.collective == "NONE":
            return None
        kind, own_group = _COLLECTIVES[phase.collective]
        groups: GroupPattern = getattr(layout, own_group or group)
        if not phase.size or groups.size == 1:
            notes.leave_out("collectives of 0 bytes" if groups.size > 1 else "groups of one rank")
            return None
        if kind in ("broadcast", "reduce"):
            notes.assume("the root of a broadcast or reduce is its group's first rank")
        return {"kind": kind, "name": row.name[:200], **_buffer(phase.size), "groups": groups}

    def send(index: int, backward: bool) -> None:
        for _ in range(sends * (index + 1) // len(rows) - sends * index // len(rows)):
            route = layout.stage_to_stage(backward=backward, wraps=header.get("vpp", 1) > 1)
            thread.block("sendrecv", **_buffer(header["pp_comm"]), **route)

    for index, row in enumerate(rows):
        if collective := fields(row, row.forward, "tensor"):
            thread.block(**collective)
        send(index, backward=False)
    for index, row in reversed(list(enumerate(rows))):
        send(index, backward=True)
        if collective := fields(row, row.backward, "tensor"):
            thread.block(**collective)
        if collective := fields(row, row.weights, "data"):
            thread.launch(**collective)
    return thread.finish()


def _buffer(size: int) -> dict[str, Any]:
    return {"size": size, "dtype": "uint8" if size % 2 else "bfloat16"}


def _pipeline_sends(header: dict[str, int], rows: int, notes: Notes) -> int:
    """How many sends go each way between stages. No row holds them."""
    if header.get("pp", 1) == 1:
        return 0
    notes.assume("all pipeline stages run the rows in step")
    notes.leave_out("the pipeline's bubble", 0)
    if not header.get("pp_comm"):
        notes.leave_out("sends between pipeline stages, as the header has no `pp_comm`", 0)
        return 0
    sends = header.get("vpp", 1) * header.get("ga", 1)
    notes.assume(
        f"stages pass on `pp_comm` bytes vpp x ga = {sends} times each way, as SimAI counts, "
        f"spread evenly over the {rows} rows"
    )
    return sends


def _parse(source: Source, notes: Notes) -> tuple[dict[str, int], list[_Row]]:
    numbered = enumerate(map(_WORD.findall, source.text.splitlines()), start=1)
    lines = [(number, words) for number, words in numbered if words and words[0][0] != "#"]
    marked = [at for at, (_, words) in enumerate(lines) if MARK.match(" ".join(words))]
    if not marked or len(lines) < marked[0] + 2:
        raise InputError(f"{source.name}: needs a header, then the number of rows, then the rows")
    (number, words), (count_line, count), *body = lines[marked[0] :]
    try:
        header, rows = _header(words, notes), []
        number = count_line
        if len(count) > 1:
            raise ValueError("must hold the number of rows alone")
        expected = _number(count[0], "the number of rows")
        for number, words in body:  # noqa: B007
            rows.append(_row(words))
    except ValueError as fault:
        raise InputError(f"{source.name}, line {number}: {fault}") from None
    if len(rows) != expected:
        raise InputError(
            f"{source.name}, line {count_line}: announces {expected:.0f} rows, "
            f"but {len(rows)} follow"
        )
    return header, rows


def _header(words: list[str], notes: Notes) -> dict[str, int]:
    if words[0].upper() not in _POLICIES:
        raise ValueError(f"swot reads {', '.join(_POLICIES)} workloads, not {words[0][:100]}")
    header = {}
    for key, value in re.findall(r"\b([a-z_]+)[: ]+(\S+)", " ".join(words[1:]).lower()):
        if key in (*_DEGREES, "pp_comm"):
            header[key] = round(_number(value, f"`{key}`"))
            if key in _DEGREES and not header[key]:
                raise ValueError(f"`{key}` must be at least 1")
        elif value != "0":
            notes.leave_out(f"the header's `{key[:100]}`", 0)
    if words[0].upper() != "DATA" and "model_parallel_npu_group" not in header:
        raise ValueError("the header lacks `model_parallel_NPU_group`")
    return header


def _row(words: list[str]) -> _Row:
    if len(words) > _FIELDS and words[1 - _FIELDS] == "-1":  # a name with spaces
        words = [" ".join(words[: 1 - _FIELDS]), *words[1 - _FIELDS :]]
    if len(words) != _FIELDS:
        raise ValueError(
            f"has {len(words)} fields, not {_FIELDS}: a name, -1, three times (compute time, "
            "collective, bytes) and an update time; write numbers without commas"
        )
    return _Row(words[0], *(_phase(*words[at : at + 3]) for at in (2, 5, 8)))


def _phase(ticks: str, collective: str, size: str) -> _Phase:
    name = collective.upper()
    if name != "NONE" and name not in _COLLECTIVES:
        known = [word.lower() for word in ("NONE", *_COLLECTIVES)]
        raise ValueError(f"unknown collective {collective[:100]!r}; {nearest(name, known)}")
    if (size_bytes := _number(size, "a size")) % 1:
        raise ValueError(f"the size {size} is not a whole number of bytes")
    return _Phase(_number(ticks, "a compute time") / _TICKS_PER_US, name, int(size_bytes))


def _number(word: str, what: str) -> float:
    try:
        if 0 <= (number := float(word)) <= limits.BYTES:
            return number
    except ValueError:
        pass
    raise ValueError(f"{what} must be a number from 0 to 2^46, not {word[:100]!r}")
