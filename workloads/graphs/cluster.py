"""The fabric that a planner's job runs on. Part p is node p."""

from ...models.base import Ints
from ...models.collective import Collective
from ...models.errors import InputError
from ...models.fabric import Fabric

VALUE_BYTES = 4
DEFAULT_FABRIC = {"switches": 4, "bandwidth": "100 Gbps", "reconfiguration": "200 us"}


def fabric_for(parts: int, fabric: Fabric | None) -> Fabric:
    if fabric is None:
        return Fabric.model_validate({"nodes": parts, **DEFAULT_FABRIC})
    if fabric.nodes < parts:
        raise InputError(f"fabric.nodes: {fabric.nodes} nodes cannot hold {parts} parts")
    return fabric


def among_parts(parts: int, fabric: Fabric, **fields: object) -> Collective:
    groups = {"groups": [list(range(parts))]} if parts < fabric.nodes else {}
    return Collective.model_validate(fields | groups)


def exchange(matrix: Ints, fabric: Fabric, **fields: object) -> Collective:
    """Bytes from row to column."""
    return among_parts(len(matrix), fabric, kind="alltoallv", matrix=matrix, **fields)
