"""Traffic as the nets of a hypergraph on appearances, and its partition."""

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from ...models.base import Ints
from ..graphs.hypergraph import partition
from .routes import Placement
from .timeline import NONE, Timeline

_COST_STEPS = 12


def neighbourhoods(timeline: Timeline) -> csr_array:
    """A row goes to each part that holds a neighbour."""
    return (timeline.graph + eye_array(len(timeline))).tocsr()


def stars(timeline: Timeline, start: Placement | None = None) -> csr_array:
    """With partial sums, an edge can be left to one end, its centre: by default the busier.

    A centre sends its row to each part with such edges, and gets one sum back. The edges that
    `start` cuts get the centres of its cover, so that the nets cost just what it moves.
    """
    edges = timeline.graph.tocoo()
    rank = timeline.degrees * len(timeline.ids) + timeline.vertices
    kept = rank[edges.row] > rank[edges.col]
    if start is not None:
        kept &= start.owners[edges.row] == start.owners[edges.col]
    ends = np.hstack([(edges.row[kept], edges.col[kept]), *([start.cover] if start else [])])
    leaves = csr_array((np.ones(ends.shape[1]), tuple(ends)), edges.shape)
    return (leaves + eye_array(len(timeline))).tocsr()


def place(
    timeline: Timeline,
    groups: Ints,
    nets: csr_array,
    rows_per_net: int,
    start: Ints | None = None,
    *,
    thorough: bool = False,
) -> Ints:
    """A part for each appearance. Those with the same number in `groups` stay together."""
    settings, size = timeline.settings, len(timeline)
    later = np.flatnonzero(timeline.previous != NONE)
    pins = np.stack([timeline.previous[later], later], axis=1).ravel()
    states = csr_array(
        (np.ones(len(pins)), pins, 2 * np.arange(len(later) + 1)), (len(later), size)
    )
    values = np.array([rows_per_net * settings.values_per_neighbour, settings.values_per_state])
    costs = np.maximum(1, np.rint(values * _COST_STEPS / values.max())).astype(int)

    _, first, stay = np.unique(groups, return_index=True, return_inverse=True)
    merge = csr_array((np.ones(size), stay, np.arange(size + 1)))
    parts = partition(
        vstack([nets, states], format="csr") @ merge,
        np.repeat(costs, [size, len(later)]),
        merge.T @ timeline.flop,
        np.full(settings.parts, room(timeline)),
        settings.seed,
        None if start is None else start[first],
        thorough=thorough,
    )
    return parts[stay]


def room(timeline: Timeline) -> float:
    """The most load for a part, less a little for the partitioner's rounding."""
    settings = timeline.settings
    return float(timeline.flop.sum() / settings.parts * (1 + 0.98 * settings.imbalance))
