"""A fabric, the collectives to run on it, and how hard to search."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self, TypeAlias, get_args

from pydantic import Field, model_validator

from . import limits
from .base import Input, Many, one_of
from .circuit import IDLE
from .collective import Collective, GroupPattern, Groups
from .fabric import Fabric
from .quantities import Size, Time, format_time

Start: TypeAlias = Literal["preset", "cold", "repeat"]
Backend: TypeAlias = Literal["scip", "cbc", "gurobi", "cplex"]


class SolverOptions(Input):
    time_limit: Time | None = None
    gap: Annotated[float, Field(ge=0, lt=1)] = 0.0001
    backend: Annotated[Backend, one_of(get_args(Backend))] = "scip"


def predecessors(after: Sequence[int] | None, position: int) -> tuple[int, ...]:
    """What a collective or a custom step waits for: by default, the one before."""
    if after is None:
        return (position - 1,) if position else ()
    return tuple(dict.fromkeys(after))


class Job(Input):
    fabric: Fabric
    collectives: Annotated[Many[Collective], Field(min_length=1, max_length=limits.COLLECTIVES)]
    start: Annotated[Start, one_of(get_args(Start))] = "preset"
    max_scratch: Size | None = None
    solver: SolverOptions = Field(default_factory=SolverOptions)

    def assumed(self) -> dict[str, str]:
        """The defaults that bear on the result, by field."""
        fabric, assumed = self.fabric, {}
        for field in ("latency", "link_up"):
            if field not in fabric.model_fields_set:
                assumed[f"fabric.{field}"] = format_time(getattr(fabric, field))
        if fabric.servers and fabric.servers.latency is None:
            assumed["fabric.servers.latency"] = format_time(fabric.latency)
        for collective in self.collectives:
            fields = () if collective.kind in ("custom", "compute") else ("dtype", "algorithm")
            rooted = ("root",) if collective.kind in ("broadcast", "reduce") else ()
            for field in (*fields, *rooted):
                if field not in collective.model_fields_set:
                    assumed[field] = str(getattr(collective, field))
        if "start" not in self.model_fields_set:
            assumed["start"] = self.start
        return assumed

    @model_validator(mode="after")
    def _check_collectives(self) -> Self:
        sizes_of: dict[Groups | None, list[int]] = {}
        for index, collective in enumerate(self.collectives):
            try:
                _check_after(collective.after, index, "after", "collective")
                if collective.groups not in sizes_of:
                    sizes_of[collective.groups] = _group_sizes(collective.groups, self.fabric.nodes)
                _check_positions(collective, sizes_of[collective.groups])
                _check_steps(collective, self.fabric.nodes)
            except ValueError as fault:
                raise ValueError(f"collectives[{index}].{fault}") from None
        return self


def _check_after(after: Sequence[int] | None, position: int, field: str, noun: str) -> None:
    if after and max(after) >= position:
        raise ValueError(f"{field}: {max(after)} is not the position of an earlier {noun}")


def _group_sizes(groups: Groups | None, nodes: int) -> list[int]:
    if groups is None:
        return [nodes]
    if isinstance(groups, GroupPattern):
        if nodes % (groups.size * groups.stride):
            raise ValueError(
                f"groups: {nodes} nodes do not divide into groups of {groups.size} "
                f"at stride {groups.stride}"
            )
        return [groups.size] * (nodes // groups.size)
    seen: set[int] = set()
    for node in (node for group in groups for node in group):
        if node >= nodes:
            raise ValueError(f"groups: there is no node {node}; the last is {nodes - 1}")
        if node in seen:
            raise ValueError(f"groups: node {node} is listed twice; groups must be disjoint")
        seen.add(node)
    return [len(group) for group in groups]


def _check_positions(collective: Collective, sizes: list[int]) -> None:
    smallest = min(sizes)
    if collective.root >= smallest:
        raise ValueError(f"root: a group of {smallest} has no position {collective.root}")
    if collective.pairs and (last := max(map(max, collective.pairs))) >= smallest:
        raise ValueError(f"pairs: a group of {smallest} has no position {last}")
    if collective.matrices is not None and len(collective.matrices) != len(sizes):
        raise ValueError(f"matrices: {len(collective.matrices)} given for {len(sizes)} groups")
    for group, size in enumerate(sizes if collective.kind == "alltoallv" else ()):
        if (rows := len(collective.matrix_of(group))) != size:
            raise ValueError(f"matrix: has {rows} rows for a group of {size} nodes")


def _check_steps(collective: Collective, nodes: int) -> None:
    checked = set()
    for position, step in enumerate(collective.steps or ()):
        _check_after(step.after, position, f"steps[{position}].after", "step")
        if step.circuit not in checked:
            checked.add(step.circuit)
            try:
                if (step.circuit.peer_array(nodes) == IDLE).all():
                    raise ValueError("joins no two nodes")
            except ValueError as fault:
                raise ValueError(f"steps[{position}].circuit: {fault}") from None
