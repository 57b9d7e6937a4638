"""The rows that a placement sends between parts, and the order of the GRU's work."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, diags_array, eye_array
from scipy.sparse.csgraph import breadth_first_order, maximum_bipartite_matching

from ...models.base import Bools, Ints
from ..graphs.cluster import VALUE_BYTES
from .timeline import NONE, Timeline


@dataclass(frozen=True)
class Route:
    """One exchange. Message m is row m of `pack @ rows`; `unpack` adds it to its receivers."""

    senders: Ints
    receivers: Ints
    pack: coo_array
    unpack: coo_array

    def matrix(self, parts: int) -> Ints:
        """Messages from row to column."""
        pairs = self.senders * parts + self.receivers
        return np.bincount(pairs, minlength=parts * parts).reshape(parts, parts)


@dataclass(frozen=True)
class Placement:
    """For each appearance, the part that runs its GCN (`owners`) and its GRU step (`keepers`).

    With `partial_sums`, a part may send the sum of a remote vertex's neighbours, not their rows.
    """

    timeline: Timeline
    owners: Ints
    keepers: Ints
    partial_sums: bool = False

    @cached_property
    def bytes(self) -> int:
        """Moved in one iteration, forward and backward, without the weights' allreduce."""
        settings = self.timeline.settings
        states = np.count_nonzero(self.owners != self.keepers) + np.count_nonzero(self._moved)
        neighbours = len(self.neighbours.senders) * settings.values_per_neighbour
        return int(VALUE_BYTES * (neighbours + states * settings.values_per_state))

    @property
    def windows(self) -> Ints:
        """The first snapshot of each window: the fewest within which no vertex changes parts."""
        timeline, previous = self.timeline, self.timeline.previous
        moved = (previous != NONE) & (self.owners[previous] != self.owners)
        latest_departure = np.full(timeline.snapshot_count, NONE)
        departures = timeline.snapshots[previous[moved]]
        np.maximum.at(latest_departure, timeline.snapshots[moved], departures)
        firsts = [0]
        for snapshot, departure in enumerate(latest_departure.tolist()):
            if departure >= firsts[-1]:
                firsts.append(snapshot)
        return np.array(firsts)

    @cached_property
    def imbalance(self) -> float:
        settings = self.timeline.settings
        loads = np.bincount(self.owners, self.timeline.gcn_flop, settings.parts)
        loads += np.bincount(self.keepers, minlength=settings.parts) * settings.gru_flop
        return float(loads.max() / loads.mean() - 1)

    @property
    def excess(self) -> float:
        """Imbalance beyond what the settings allow, which tiny graphs cannot always avoid."""
        return max(0.0, self.imbalance - self.timeline.settings.imbalance)

    @cached_property
    def neighbours(self) -> Route:
        """What a GCN layer sends."""
        parts, size = self.timeline.settings.parts, len(self.timeline)
        weights = normalised(self.timeline.graph).tocoo()
        cut = self.owners[weights.row] != self.owners[weights.col]
        to, source, weight = weights.row[cut], weights.col[cut], weights.data[cut]
        # A cut edge is served by its source's row, or by a sum for its target.
        copies, copy = np.unique(source * np.int64(parts) + self.owners[to], return_inverse=True)
        sums, total = np.unique(to * np.int64(parts) + self.owners[source], return_inverse=True)
        copied = np.ones(len(copy), bool)
        if self.partial_sums and len(copy):
            copied = _in_least_cover(copy, total, len(copies), len(sums))[copy]
        copies, copy = _used(copies, copy[copied])
        sums, total = _used(sums, total[~copied])

        count, summed = len(copies) + len(sums), len(copies) + total
        each = np.arange(count)
        pack = _entries(
            (count, size),
            (np.ones(len(copies)), each[: len(copies)], copies // parts),
            (weight[~copied], summed, source[~copied]),
        )
        unpack = _entries(
            (size, count),
            (weight[copied], to[copied], copy),
            (np.ones(len(sums)), sums // parts, each[len(copies) :]),
        )
        senders = np.concatenate([self.owners[copies // parts], sums % parts])
        receivers = np.concatenate([copies % parts, self.owners[sums // parts]])
        return Route(senders, receivers, pack, unpack)

    @cached_property
    def embeddings(self) -> Route:
        """From the GCN to the GRU, where those are on different parts."""
        away = np.flatnonzero(self.owners != self.keepers)
        return self._copying(away, away, self.owners)

    @cached_property
    def handovers(self) -> list[Route]:
        """The states that change parts. A vertex's first move is in round 0, its next in 1."""
        moved = np.flatnonzero(self._moved)
        rounds = self._moves_so_far[moved] - 1
        arrivals = [moved[rounds == number] for number in range(rounds.max(initial=-1) + 1)]
        return [self._copying(self.timeline.previous[to], to, self.keepers) for to in arrivals]

    @cached_property
    def phases(self) -> Ints:
        """When each GRU step runs: 2r is before round r's handover, and 2r + 1 is during it.

        Steps that lead to a handover go first. Those after a vertex's last move keep no other
        part waiting, so each part spreads them over the rounds, to work while states travel.
        """
        timeline, moves = self.timeline, self._moves_so_far
        last_move = np.zeros(len(timeline.ids), int)
        np.maximum.at(last_move, timeline.vertices, moves)
        phases, rounds = 2 * moves, len(self.handovers)
        final = timeline.by_vertex[(moves == last_move[timeline.vertices])[timeline.by_vertex]]
        final = final[np.argsort(moves[final], kind="stable")]
        for part in range(timeline.settings.parts):
            own = final[self.keepers[final] == part]
            evenly = np.arange(len(own)) * rounds // max(1, len(own))
            phases[own] = 2 * np.maximum(moves[own], evenly) + 1
        return phases

    @cached_property
    def _moved(self) -> Bools:
        previous = self.timeline.previous
        return np.asarray((previous != NONE) & (self.keepers[previous] != self.keepers))

    @cached_property
    def _moves_so_far(self) -> Ints:
        order = self.timeline.by_vertex
        running: Ints = np.cumsum(self._moved[order])
        first = self.timeline.previous[order] == NONE
        moves = np.empty_like(running)
        moves[order] = running - np.maximum.accumulate(running * first)
        return moves

    def _copying(self, sources: Ints, targets: Ints, senders: Ints) -> Route:
        count, size = len(sources), len(self.timeline)
        ones, each = np.ones(count), np.arange(count)
        pack = _entries((count, size), (ones, each, sources))
        unpack = _entries((size, count), (ones, targets, each))
        return Route(senders[sources], self.keepers[targets], pack, unpack)


def normalised(graph: csr_array) -> csr_array:
    """The GCN's propagation matrix (Kipf and Welling)."""
    scale = diags_array((np.diff(graph.indptr) + 1.0) ** -0.5)
    return (scale @ (graph + eye_array(graph.shape[0])) @ scale).tocsr()


def _used(keys: Ints, references: Ints) -> tuple[Any, Any]:
    used, renumbered = np.unique(references, return_inverse=True)
    return keys[used], renumbered


def _entries(shape: tuple[int, int], *groups: tuple[object, object, object]) -> coo_array:
    values, rows, columns = map(np.concatenate, zip(*groups, strict=True))
    return coo_array((values, (rows, columns)), shape=shape)


def _in_least_cover(left: Ints, right: Ints, lefts: int, rights: int) -> Bools:
    """The left side of a minimum vertex cover of these edges, by König's theorem."""
    edges = csr_array((np.ones(len(left), bool), (left, right)), shape=(lefts, rights))
    mates = maximum_bipartite_matching(edges, perm_type="row")
    unmatched = np.setdiff1d(np.arange(lefts), mates)
    # Walk alternating paths from a root that leads to every unmatched left vertex.
    onward = mates[right] >= 0
    tails = np.concatenate([left[onward], np.full(len(unmatched), lefts)])
    heads = np.concatenate([mates[right[onward]], unmatched])
    paths = csr_array((np.ones(len(tails)), (tails, heads)), shape=(lefts + 1, lefts + 1))
    covered = np.ones(lefts + 1, bool)
    covered[breadth_first_order(paths, lefts, return_predecessors=False)] = False
    return covered[:lefts]
