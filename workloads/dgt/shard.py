"""All that one part knows: its own rows, in its own numbering, and its end of each route."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array, csr_array, diags_array, eye_array

from ...models.base import Floats, Ints
from .routes import Placement, Route, gcn_scale
from .timeline import NONE


@dataclass(frozen=True)
class End:
    """Messages are `mix @ values[rows]`, and `counts[p]` of them, in order, concern part p."""

    rows: Ints
    mix: csr_array
    counts: Ints


@dataclass(frozen=True)
class Leg:
    """Values go out by one end and come in by the other. Gradients go the opposite way."""

    out: End
    into: End


@dataclass(frozen=True)
class Shard:
    """GCN rows are the appearances that the part owns, and GRU rows those that it keeps."""

    appearances: int
    layers: int
    inputs: Floats
    targets: Floats
    local_graph: csr_array
    local_embeddings: csr_array
    previous: Ints  # the GRU row whose state each takes up, or NONE if that is not here
    steps: list[list[Ints]]  # for each phase, batches of GRU rows in order of time
    neighbours: Leg
    embeddings: Leg
    handovers: list[Leg]


def split(placement: Placement, features: Floats, targets: Floats) -> list[Shard]:
    timeline, parts = placement.timeline, placement.timeline.settings.parts
    scale = diags_array(gcn_scale(timeline.graph))
    graph = (scale @ (timeline.graph + eye_array(len(timeline))) @ scale).tocsr()
    graph = graph.astype(features.dtype)
    inputs = graph @ features  # the first layer's sums hold no weights, so are made once

    def shard(part: int) -> Shard:
        owned = np.flatnonzero(placement.owners == part)
        kept = np.flatnonzero(placement.keepers == part)

        def leg(route: Route, sent: Ints, received: Ints) -> Leg:
            out = np.where(route.senders == part, route.receivers, NONE)
            into = np.where(route.receivers == part, route.senders, NONE)
            return Leg(
                _end(route.pack.astype(features.dtype), out, sent, parts),
                _end(route.unpack.T.astype(features.dtype), into, received, parts),
            )

        both, gru_rows, gcn_rows = np.intersect1d(kept, owned, True, return_indices=True)
        selection = np.ones(len(both), features.dtype), (gru_rows, gcn_rows)
        previous = timeline.previous[kept]
        here = (previous != NONE) & (placement.keepers[previous] == part)
        phases, snapshots = placement.phases[kept], timeline.snapshots[kept]
        return Shard(
            appearances=len(timeline),
            layers=timeline.settings.layers,
            inputs=inputs[owned],
            targets=targets[kept],
            local_graph=graph[owned][:, owned],
            local_embeddings=csr_array(selection, shape=(len(kept), len(owned))),
            previous=np.where(here, np.searchsorted(kept, previous), NONE),
            steps=[
                _batches(np.flatnonzero(phases == phase), snapshots)
                for phase in range(2 * len(placement.handovers) + 1)
            ],
            neighbours=leg(placement.neighbours, owned, owned),
            embeddings=leg(placement.embeddings, owned, kept),
            handovers=[leg(route, kept, kept) for route in placement.handovers],
        )

    return [shard(part) for part in range(parts)]


def _end(mix: coo_array, peers: Ints, own: Ints, parts: int) -> End:
    messages = np.flatnonzero(peers != NONE)
    mine = mix.tocsr()[messages[np.argsort(peers[messages], kind="stable")]]
    used, columns = np.unique(mine.indices, return_inverse=True)
    compact = csr_array((mine.data, columns, mine.indptr), shape=(len(messages), len(used)))
    return End(np.searchsorted(own, used), compact, np.bincount(peers[messages], minlength=parts))


def _batches(rows: Ints, snapshots: Ints) -> list[Ints]:
    starts = np.flatnonzero(np.diff(snapshots[rows], prepend=NONE))
    return [rows[first:end] for first, end in pairwise([*starts, len(rows)])]
