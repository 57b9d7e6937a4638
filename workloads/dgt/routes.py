"""The rows that a placement sends between parts."""

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np
from scipy.sparse import coo_array, csr_array, hstack, vstack
from scipy.sparse.csgraph import breadth_first_order, maximum_bipartite_matching

from ...models.base import Bools, Floats, Ints
from ..graphs.cluster import VALUE_BYTES
from .stays import Stays, find_stays, levelled_phases
from .timeline import NONE, Timeline

COST = attrgetter("excess", "bytes")  # of a placement: balance comes first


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
    def shuffles(self) -> bool:
        """Whether embeddings must travel between the GCN and the GRU."""
        return bool((self.owners != self.keepers).any())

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
    def cover(self) -> tuple[Ints, Ints]:
        """The cut edges as (centre, leaf), with the fewest pairs of a centre and a leaf's part.

        For each such pair, the centre's row goes to that part, and one sum comes back.
        """
        lower, upper = self._cut_edges()
        lefts, left = self._messages(lower, upper)
        rights, right = self._messages(upper, lower)
        covered = _in_least_cover(left, right, len(lefts), len(rights))[left]
        return np.where(covered, lower, upper), np.where(covered, upper, lower)

    @cached_property
    def neighbours(self) -> Route:
        """What a GCN layer sends."""
        parts, size = self.timeline.settings.parts, len(self.timeline)
        (source, to), scale = self._copied, gcn_scale(self.timeline.graph)
        copies, copy = self._messages(source, to)
        weight = scale[source] * scale[to]
        count = len(copies)
        pack = _entries((count, size), np.ones(count), np.arange(count), copies // parts)
        unpack = _entries((size, count), weight, to, copy)
        senders, receivers = self.owners[copies // parts], copies % parts
        if not self.partial_sums:
            return Route(senders, receivers, pack, unpack)
        return Route(
            np.concatenate([senders, receivers]),
            np.concatenate([receivers, senders]),
            vstack([pack, unpack.T], format="coo"),
            hstack([unpack, pack.T], format="coo"),
        )

    @cached_property
    def embeddings(self) -> Route:
        """From the GCN to the GRU, where those are on different parts."""
        away = np.flatnonzero(self.owners != self.keepers)
        return self._copying(away, away, self.owners)

    @cached_property
    def handovers(self) -> list[Route]:
        """The states that change parts, each in the first round that begins after its step."""
        to = np.flatnonzero(self._moved)
        sources = self.timeline.previous[to]
        rounds = (self.phases[sources] + 1) // 2
        return [
            self._copying(sources[rounds == number], to[rounds == number], self.keepers)
            for number in range(self.stays.rounds)
        ]

    @cached_property
    def stays(self) -> Stays:
        return find_stays(self.timeline, self.keepers)

    @cached_property
    def phases(self) -> Ints:
        """When each GRU step runs: 2r is before handover r, and 2r + 1 is during it."""
        return levelled_phases(self.stays)[self.stays.of]

    @cached_property
    def _moved(self) -> Bools:
        previous = self.timeline.previous
        return np.asarray((previous != NONE) & (self.keepers[previous] != self.keepers))

    @property
    def _copied(self) -> tuple[Ints, Ints]:
        """The cut edges that are served by their source's row, as (source, target)."""
        if self.partial_sums:
            return self.cover
        lower, upper = self._cut_edges()
        return np.concatenate([lower, upper]), np.concatenate([upper, lower])

    def _cut_edges(self) -> tuple[Ints, Ints]:
        """Each once, from its end on the lower part."""
        edges = self.timeline.graph.tocoo()
        cut = self.owners[edges.row] < self.owners[edges.col]
        return edges.row[cut], edges.col[cut]

    def _messages(self, sources: Ints, targets: Ints) -> tuple[Ints, Ints]:
        """The distinct pairs of a source and a target's part, and which one each edge has."""
        pairs = sources * np.int64(self.timeline.settings.parts) + self.owners[targets]
        return np.unique(pairs, return_inverse=True)

    def _copying(self, sources: Ints, targets: Ints, senders: Ints) -> Route:
        count, size = len(sources), len(self.timeline)
        ones, each = np.ones(count), np.arange(count)
        pack = _entries((count, size), ones, each, sources)
        unpack = _entries((size, count), ones, targets, each)
        return Route(senders[sources], self.keepers[targets], pack, unpack)


def gcn_scale(graph: csr_array) -> Floats:
    """An edge weighs the product of this at its two ends (Kipf and Welling)."""
    return np.asarray((np.diff(graph.indptr) + 1.0) ** -0.5)


def _entries(shape: tuple[int, int], values: Floats, rows: Ints, columns: Ints) -> coo_array:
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
