"""The traffic of expert parallelism, as a job to schedule."""

import numpy as np

from ...models import limits
from ...models.errors import InputError
from ...models.fabric import Fabric
from ...models.job import Job
from .trace import Trace

DEFAULT_FABRIC = {"nodes": 8, "switches": 4, "bandwidth": "100 Gbps", "reconfiguration": "200 us"}
DEFAULT_HIDDEN = 2048
_ELEMENT_BYTES = 2
_MOST_CELLS = 2**23


def expert_parallel_job(
    trace: Trace,
    fabric: Fabric | None = None,
    *,
    hidden: int = DEFAULT_HIDDEN,
    group_size: int | None = None,
) -> Job:
    """One pass over all the trace's tokens: for each layer, a dispatch and a combine.

    The tokens are dealt to the nodes in equal runs, and the experts to the nodes of each group.
    A token travels once to each of its experts, as `hidden` bfloat16 values.
    """
    fabric = fabric or Fabric.model_validate(DEFAULT_FABRIC)
    nodes, largest = fabric.nodes, min(trace.width, limits.MATRIX_SIDE)
    size = group_size or max(n for n in range(1, largest + 1) if nodes % n == 0)
    if group_size == 0 or not 2 <= size <= largest or nodes % size:
        raise InputError(f"group_size: must divide the {nodes} nodes, and be from 2 to {largest}")
    if not 1 <= hidden <= 2**20:
        raise InputError(f"hidden: must be from 1 to {2**20}")
    if 2 * trace.layers * nodes * size > _MOST_CELLS:
        raise InputError(f"the matrices would have over {_MOST_CELLS} cells; lower group_size")
    tokens = len(trace.experts)
    sender = (np.arange(tokens) * nodes // tokens)[:, None]
    collectives = []
    for layer in range(trace.layers):
        receiver = trace.experts[:, layer].astype(int) * size // trace.width
        pairs = (sender * size + receiver)[trace.shares[:, layer] > 0]
        counts = np.bincount(pairs, minlength=nodes * size).reshape(-1, size, size)
        sent = counts * hidden * _ELEMENT_BYTES
        for name, matrices in (("dispatch", sent), ("combine", sent.mT)):
            traffic = {"matrices": matrices.tolist(), "groups": {"size": size}}
            collectives.append(
                {"kind": "alltoallv", "name": f"layer {layer} {name}", "dtype": "bfloat16"}
                | ({"matrix": matrices[0]} if size == nodes else traffic)
            )
    return Job.model_validate({"fabric": fabric, "collectives": collectives})
