"""The usual ways to split a dynamic graph, each at the plan's balance."""

import numpy as np

from ...models.base import Floats, Ints
from ..graphs.assignment import assign
from ..graphs.hypergraph import partition
from .nets import neighbourhoods, place, room
from .routes import COST, Placement
from .timeline import Timeline

_WITHIN_REACH = 1.1
_MOST_THOROUGH_ENTRIES = 250_000


def peers(timeline: Timeline) -> dict[str, Placement]:
    """By snapshot comes in two kinds: states are handed on, or embeddings go to fixed keepers."""
    bounds = timeline.load_bounds
    runs = (_runs(timeline, bounds, cuts(timeline, bounds)) for cuts in (_even_cuts, _greedy_cuts))
    by_snapshot = min((Placement(timeline, owners, owners) for owners in runs), key=COST)
    shuffled = Placement(timeline, by_snapshot.owners, _fixed_keepers(timeline, by_snapshot.owners))
    by_vertex = [_by_vertex(timeline, thorough=False)]
    # The last few percent matter only where this may be the peer to beat.
    near = by_vertex[0].bytes < _WITHIN_REACH * min(by_snapshot.bytes, shuffled.bytes)
    if near and timeline.graph.nnz <= _MOST_THOROUGH_ENTRIES:
        by_vertex.append(_by_vertex(timeline, thorough=True))
    return {
        "by_vertex": min(by_vertex, key=COST),
        "by_snapshot": by_snapshot,
        "by_snapshot_shuffled": shuffled,
    }


def _by_vertex(timeline: Timeline, thorough: bool) -> Placement:
    owners = place(timeline, timeline.vertices, neighbourhoods(timeline), 1, thorough=thorough)
    return Placement(timeline, owners, owners)


def _even_cuts(timeline: Timeline, bounds: Floats) -> Floats:
    """Equal loads, moved to a snapshot's border where one is near."""
    settings = timeline.settings
    cuts = np.linspace(0, bounds[-1], settings.parts + 1)
    closest = bounds[np.abs(bounds - cuts[:, None]).argmin(axis=1)]
    return np.where(np.abs(closest - cuts) <= cuts[1] * settings.imbalance / 4, closest, cuts)


def _greedy_cuts(timeline: Timeline, bounds: Floats) -> Floats:
    """Each part takes whole snapshots, for as long as the later parts can hold the rest."""
    settings = timeline.settings
    most = bounds[-1] / settings.parts * (1 + 0.8 * settings.imbalance)
    cuts = [0.0]
    for later in reversed(range(settings.parts)):
        border = bounds[np.searchsorted(bounds, cuts[-1] + most, side="right") - 1]
        fits = border >= cuts[-1] and bounds[-1] - border <= later * most
        cuts.append(border if fits else cuts[-1] + most)
    return np.array(cuts)


def _runs(timeline: Timeline, bounds: Floats, cuts: Floats) -> Ints:
    """Consecutive snapshots on each part. One that a cut falls in is split by the partitioner."""
    settings = timeline.settings
    spare = (room(timeline) - np.diff(cuts)) / np.maximum(
        1, np.convolve(~np.isin(cuts, bounds), [1, 1], "valid")
    )
    owners, nets = np.empty(len(timeline), int), neighbourhoods(timeline)
    for snapshot in np.flatnonzero(np.diff(bounds)).tolist():
        span = slice(*np.searchsorted(timeline.snapshots, [snapshot, snapshot + 1]))
        portions: Floats = np.diff(np.clip(cuts, bounds[snapshot], bounds[snapshot + 1]))
        holders = np.flatnonzero(portions > 0)
        if len(holders) == 1:
            owners[span] = holders[0]
            continue
        limits = portions[holders] + spare[holders]
        costs = np.ones(span.stop - span.start, int)
        found = partition(nets[span, span], costs, timeline.flop[span], limits, settings.seed)
        owners[span] = holders[found]
    return owners


def _fixed_keepers(timeline: Timeline, owners: Ints) -> Ints:
    """One part for each vertex's GRU: where most of its embeddings are, as far as room allows."""
    settings, vertices = timeline.settings, len(timeline.ids)
    at_home = np.zeros((vertices, settings.parts), np.float32)
    np.add.at(at_home, (timeline.vertices, owners), 1)
    steps = at_home.sum(axis=1)
    spare = room(timeline) - np.bincount(owners, timeline.gcn_flop, settings.parts)
    keepers = assign(at_home / np.maximum(1, steps)[:, None], spare // settings.gru_flop, steps)
    return keepers[timeline.vertices]
