"""The `instance.toml` of the SWOT paper's reference code, overlap4ocs."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from ...models import limits
from ...models.base import Count, Input, one_of
from ...models.documents import parse_document
from ...models.fabric import Fabric
from ...models.storage import naming
from .imported import Imported, Notes
from .source import Source, only

MARK = re.compile(r"^[ \t]*(?:T_reconf|algorithm[ \t]*=[ \t]*[\"'](?:ar|rs|ag|a2a)_)", re.MULTILINE)

_ALGORITHMS = {
    "ar_ring": ("allreduce", "ring"),
    "ar_having-doubling": ("allreduce", "halving_doubling"),
    "ar_recursive-doubling": ("allreduce", "recursive_doubling"),
    "rs_having-doubling": ("reduce_scatter", "halving_doubling"),
    "ag_having-doubling": ("allgather", "halving_doubling"),
    "a2a_pairwise": ("alltoall", "pairwise"),
    "a2a_bruck": ("alltoall", "bruck"),
}
_SPELLED_OUT = {name.replace("having", "halving"): name for name in _ALGORITHMS}
_Amount = Annotated[float, Field(ge=0, le=limits.BYTES, strict=True)]


class _Instance(Input):
    p: Annotated[Count, Field(ge=2)]
    k: Count
    B: _Amount
    T_reconf: _Amount
    T_lat: _Amount | None = None
    m: Annotated[_Amount, Field(gt=0)]
    algorithm: Annotated[str, one_of(_ALGORITHMS, **_SPELLED_OUT)]
    solver: str | None = None
    solver_gap: _Amount | None = None
    solver_time_limit: _Amount | None = None
    solver_threads: int | None = None
    solver_seed: int | None = None


def read(sources: Iterable[Source], fabric: Fabric | None, notes: Notes) -> Imported:
    source = only(sources)
    with naming(source.name):
        given = _Instance.model_validate(parse_document(source.text, "toml"))
    for key in ("solver", "solver_threads", "solver_seed"):
        if key in given.model_fields_set:
            notes.leave_out(f"`{key}`, as swot runs its own search", 0)
    if fabric:
        notes.leave_out("`p`, `k`, `B`, `T_reconf` and `T_lat`, in favour of --fabric", 0)
    elif given.T_lat is None:
        notes.assume("`T_lat` is 0.02 ms, the default of both programs")
    kind, algorithm = _ALGORITHMS[given.algorithm]
    size = round(given.m * 1e6)
    dtype = "uint8" if size % 4 else "float32"
    notes.assume(f"`m` is the whole buffer of {size} bytes, and its elements are {dtype}")
    job = {
        "fabric": fabric or _fabric(given),
        "collectives": [{"kind": kind, "size": size, "dtype": dtype, "algorithm": algorithm}],
        "start": "preset",
        "solver": _solver(given),
    }
    differences = _differences(given.algorithm, fabric.nodes if fabric else given.p, given.m)
    return Imported.of(job, [*notes.lines(), *(f"differs: {text}" for text in differences)])


def _fabric(given: _Instance) -> dict[str, Any]:
    return {
        "nodes": given.p,
        "switches": given.k,
        "bandwidth": f"{given.B} GB/s",
        "reconfiguration": f"{given.T_reconf} ms",
        "latency": None if given.T_lat is None else f"{given.T_lat} ms",
    }


def _solver(given: _Instance) -> dict[str, Any] | None:
    limit = None if given.solver_time_limit is None else f"{given.solver_time_limit} s"
    if limit is None and given.solver_gap is None:
        return None
    return {"gap": given.solver_gap, "time_limit": limit}


def _differences(name: str, nodes: int, megabytes: float) -> Iterable[str]:
    """Each way in which swot's steps, or its rules, differ from the reference code's."""
    rounded = 2 ** (nodes.bit_length() - 1)
    if rounded != nodes and name not in ("ar_ring", "a2a_pairwise"):
        yield f"the reference code rounds {nodes} nodes down to {rounded}; swot serves all {nodes}"
    if name == "ar_ring":
        yield (
            f"its ring has {nodes - 1} steps of m/{nodes - 1}; an allreduce needs "
            f"{2 * (nodes - 1)} steps of m/{nodes}, and swot runs those"
        )
    elif name == "ag_having-doubling":
        yield "its allgather steps shrink from m/2; swot's grow to m/2, as the gathered data does"
    elif name == "a2a_pairwise":
        yield (
            f"its steps send m/{nodes - 1}; swot's send m/{nodes}, as each node keeps one block. "
            f"For its steps, set the size to {megabytes * nodes / (nodes - 1):.9g} MB"
        )
    elif name == "a2a_bruck":
        yield (
            "its steps each send all of m; swot's send the half that has to move. "
            f"For its steps, set the size to {2 * megabytes:.9g} MB"
        )
    if round(megabytes * 1e6) % (4 * nodes):
        yield "it sends fractions of a byte; swot's blocks are whole elements, so some are larger"
    yield (
        "it reconfigures by comparing neighbouring steps; swot follows what each switch holds, "
        "so it never sends on a circuit that was not set, nor pays for one that still is"
    )
    yield "its one-shot baseline may use more switches than exist; swot's does not"
