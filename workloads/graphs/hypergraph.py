"""Balanced partitions of a hypergraph, by Mt-KaHyPar."""

from functools import cache
from itertools import pairwise
from typing import Any

import mtkahypar
import numpy as np
from scipy.sparse import csr_array

from ...models.base import Floats, Ints

_TOTAL_WEIGHT = 2**28  # it counts in 32 bits
_MOST_PINS_FOR_FLOWS = 300_000


@cache
def _library() -> Any:
    return mtkahypar.initialize(1, False)


def partition(
    nets: csr_array,
    costs: Ints,
    loads: Ints | Floats,
    room: Floats,
    seed: int,
    start: Ints | None = None,
    *,
    hasty: bool = False,
) -> Ints:
    """A part for each column of `nets`. Each row costs once for every further part that it spans.

    `room` is the most load that each part may take. With `start`, that partition is refined.
    """
    scale = _TOTAL_WEIGHT / max(loads.sum(), room.sum())
    weights = np.maximum(1, (loads * scale).astype(int))
    limits = (room * scale).astype(int)
    limits[limits.argmax()] = max(limits.max(), weights.max())
    spanning = np.diff(nets.indptr) > 1
    nets, costs = nets[spanning], costs[spanning]
    pins = nets.indices.tolist()
    lists = [pins[first:end] for first, end in pairwise(nets.indptr.tolist())]
    if not lists:  # it needs a net, and one that spans every part whatever is done is harmless
        lists, costs = [list(range(len(loads)))], np.ones(1, int)

    library = _library()
    mtkahypar.set_seed(seed)
    thorough = not hasty and len(pins) <= _MOST_PINS_FOR_FLOWS
    presets = mtkahypar.PresetType
    context = library.context_from_preset(
        presets.DETERMINISTIC_QUALITY if thorough else presets.DETERMINISTIC
    )
    slack = float(limits.sum() / weights.sum() - 1)
    context.set_partitioning_parameters(len(room), slack, mtkahypar.Objective.KM1)
    context.set_individual_target_block_weights(limits.tolist())
    context.logging = False
    hypergraph = library.create_hypergraph(
        context, len(loads), len(lists), lists, weights.tolist(), costs.tolist()
    )
    if start is None:
        found = hypergraph.partition(context)
    else:
        found = hypergraph.create_partitioned_hypergraph(context, len(room), start.tolist())
        found.improve_partition(context, 1)
    return np.array(found.get_partition())
