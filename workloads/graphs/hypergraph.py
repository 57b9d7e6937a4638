"""Balanced partitions of a hypergraph, by Mt-KaHyPar."""

import os
from functools import cache
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mtkahypar
import numpy as np
from scipy.sparse import csr_array

from ...models.base import Floats, Ints

_TOTAL_WEIGHT = 2**28  # it counts in 32 bits
_MOST_THREADS = 8
_MOST_PINS_FOR_FLOWS = 300_000

# Its presets spend nearly all their time on twenty rounds of first guesses and on refining every
# level in full. Options replace a preset whole, so these name each deterministic algorithm.
_DETERMINISTIC = """
mode=direct
preset-type=deterministic
deterministic=true
p-stable-io=true
p-louvain-low-memory-contraction=true
c-type=deterministic_multilevel_coarsener
c-use-adaptive-edge-size=false
c-resolve-swaps=true
c-min-shrink-factor=1.01
c-num-sub-rounds=3
i-runs=1
i-use-adaptive-ip-runs=false
i-fm-refinement-rounds=3
i-population-size=64
i-r-lp-type=deterministic
i-r-sync-lp-sub-rounds=1
i-r-sync-lp-active-nodeset=true
r-rebalancer-type=deterministic
r-max-det-rebalancing-rounds=0
r-jet-type=deterministic
r-jet-relative-improvement-threshold=0.001
"""
# Multilevel, with light refinement.
_DRAFT = """
c-t=160
r-jet-num-iterations=4
r-jet-dynamic-rounds=1
r-jet-initial-negative-gain=0.25
r-jet-final-negative-gain=0.25
"""
# The finest level alone.
_POLISH = """
c-t=1000000
p-enable-community-detection=false
r-jet-num-iterations=6
r-jet-dynamic-rounds=2
r-jet-initial-negative-gain=0.75
r-jet-final-negative-gain=0
"""
# Flows cross the plateaus that single moves stop at, but their time grows faster than the pins.
_FLOWS = """
r-flow-algo=deterministic
r-flow-scaling=12
r-flow-max-bfs-distance=8
r-flow-max-num-pins=4294967295
r-flow-min-relative-improvement-per-round=0.03
r-flow-time-limit-factor=0
r-flow-find-most-balanced-cut=true
r-flow-determine-distance-from-cut=true
r-flow-skip-small-cuts=true
r-flow-skip-unpromising-blocks=true
r-flow-pierce-in-bulk=true
"""


def partition(
    nets: csr_array,
    costs: Ints,
    loads: Ints | Floats,
    room: Floats,
    seed: int,
    start: Ints | None = None,
    *,
    thorough: bool = False,
) -> Ints:
    """A part for each column of `nets`. Each row costs once for every further part that it spans.

    `room` is the most load that each part may take. With `start`, that partition is refined.
    `thorough` takes some five times as long to save 2 or 3%.
    The result is the same on any number of cores.
    """
    scale = _TOTAL_WEIGHT / max(loads.sum(), room.sum())
    weights = np.maximum(1, (loads * scale).astype(int))
    limits = (room * scale).astype(int)
    limits[limits.argmax()] = max(limits.max(), weights.max())
    library = _library()
    mtkahypar.set_seed(seed % 2**31)
    pins, net_costs = _distinct(nets, costs)
    flows = _FLOWS if sum(map(len, pins)) <= _MOST_PINS_FOR_FLOWS else ""
    draft, polish = _context(_DRAFT, seed), _context(_POLISH + flows, seed)
    if thorough:
        draft = library.context_from_preset(mtkahypar.PresetType.DETERMINISTIC_QUALITY)
    slack = float(limits.sum() / weights.sum() - 1)
    for context in (draft, polish):
        context.set_partitioning_parameters(len(room), slack, mtkahypar.Objective.KM1)
        context.set_individual_target_block_weights(limits.tolist())
        context.logging = False

    hypergraph = library.create_hypergraph(
        draft, len(loads), len(pins), pins, weights.tolist(), net_costs
    )
    parts = hypergraph.partition(draft).get_partition() if start is None else start.tolist()
    found = hypergraph.create_partitioned_hypergraph(polish, len(room), parts)
    found.improve_partition(polish, 1)
    return np.array(found.get_partition())


@cache
def _library() -> Any:
    return mtkahypar.initialize(min(os.cpu_count() or 1, _MOST_THREADS), False)


def _context(options: str, seed: int) -> Any:
    with TemporaryDirectory() as folder:  # it takes options only from a file
        path = Path(folder) / "options.ini"
        path.write_text(f"{_DETERMINISTIC}{options}seed={seed % 2**31}")
        return _library().context_from_file(str(path))


def _distinct(nets: csr_array, costs: Ints) -> tuple[list[list[int]], list[int]]:
    """The pins and costs of the nets that can be cut, with equal ones merged."""
    spanning = np.diff(nets.indptr) > 1
    if not spanning.any():  # it needs a net, and one that spans every part anyway is harmless
        return [list(range(nets.shape[1]))], [1]
    nets, costs = nets[spanning], costs[spanning]
    marks = np.random.default_rng(0).integers(2**63, size=nets.shape[1])
    digests = np.add.reduceat(marks[nets.indices], nets.indptr[:-1])
    _, firsts, copies = np.unique(digests, return_index=True, return_inverse=True)
    order = firsts.argsort()  # neighbours stay near each other in memory
    nets, costs = nets[firsts[order]], np.bincount(copies, costs).astype(int)[order]
    pins = nets.indices.tolist()
    return [pins[first:end] for first, end in pairwise(nets.indptr.tolist())], costs.tolist()
