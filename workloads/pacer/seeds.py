"""Which part trains on which seed: a search for the least traffic that caches leave.

A part pays for a vertex as often as it needs it, but never more than the price of a cache row,
since it can cache the vertex instead; and the part that needs it most stores it and pays nothing.
"""

import math
from functools import reduce

import numpy as np
from scipy.sparse import csr_array, vstack

from ...models.base import Floats, Ints
from ..graphs.assignment import assign
from .frequencies import edges_per_seed
from .sampler import draw
from .task import Task

_REACH_ENTRIES = 8e6
_SEEDS_SHARING_DRAWS = 256
_LEAST_PRICE = 0.02
_FIRST_GROUPS, _LAST_GROUPS = 2, 24
_TOLL_GAIN = 3
_PRICE_ROUNDS = 4
_WORK = 1.5e9
_FEWEST_SWEEPS, _MOST_SWEEPS = 3, 16


class SeedSearch:
    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        self._parts, self._rng = task.settings.parts, rng
        self._chances, watched = _reach(task, rng)
        self._chances.data = np.minimum(self._chances.data / task.steps, 0.98)
        self._copies = int(task.cache_rows * self._parts * watched)
        # Hazards add up over a part's seeds, where chances would not.
        self._hazards = -(-self._chances).log1p()
        squares, sums = self._chances.power(2).sum(axis=0), self._chances.sum(axis=0)
        self._usual_chance = (squares / sums)[:, None]
        self._one_hot = np.eye(self._parts, dtype=np.float32)
        sweep = self._parts * (3 * self._chances.nnz + 100 * self._chances.shape[1])
        self._sweeps = int(np.clip(_WORK / sweep, _FEWEST_SWEEPS, _MOST_SWEEPS))

    def rows(self, trainers: Ints) -> Floats:
        """How many rows each part's minibatch gathers."""
        return _rows(self._hazard(trainers))

    def improve(self, trainers: Ints, most_rows: Floats, polishing: bool) -> Ints:
        """Take out a group of seeds and deal it back, with groups shrinking as in annealing.

        Each part keeps its count of seeds, and a toll keeps its `rows` near `most_rows`.
        """
        trainers, tolls = trainers.copy(), np.zeros(self._parts, np.float32)
        hazard = self._hazard(trainers)
        for progress in np.linspace(0.7 * polishing, 1, self._sweeps).tolist():
            price = self._price(-np.expm1(-hazard))
            groups = int(_FIRST_GROUPS * (_LAST_GROUPS / _FIRST_GROUPS) ** progress)
            order = self._rng.permutation(len(trainers))
            for group in np.array_split(order, min(groups, len(order) // 2)):
                excess = _rows(hazard) / (most_rows + 1e-6) - 1
                tolls = np.maximum(0, tolls + excess * (_TOLL_GAIN / groups), dtype=np.float32)
                hazards, before = self._hazards[group], trainers[group]
                others = hazard - hazards.T @ self._one_hot[before]
                unreached = np.exp(others * (-len(order) / (len(order) - len(group))))
                least = reduce(np.minimum, unreached.T)  # `min` is slow along so short an axis
                ceiling = np.minimum(1 - least, price)[:, None]
                softness = self._usual_chance + ceiling * (1 - progress)
                paid = np.clip(0.5 + (ceiling - 1 + unreached) / softness, 0, 1)
                costs = self._chances[group] @ (unreached * (paid + tolls))
                room = np.bincount(before, minlength=self._parts)
                trainers[group] = after = assign(-costs, room, rounds=_PRICE_ROUNDS)
                moved = np.flatnonzero(after != before)
                hazard += hazards[moved].T @ (self._one_hot[after] - self._one_hot[before])[moved]
        return trainers

    def _hazard(self, trainers: Ints) -> Floats:
        return np.asarray(self._hazards.T @ self._one_hot[trainers])

    def _price(self, needs: Floats) -> float:
        """How often the coldest cached row is needed."""
        remote = np.sort(needs, axis=1)[:, :-1].ravel()
        rank = max(0, len(remote) - 1 - self._copies)
        return max(_LEAST_PRICE, float(np.partition(remote, rank)[rank]))


def _rows(hazard: Floats) -> Floats:
    return np.asarray(len(hazard) - np.einsum("vp->p", np.exp(-hazard)))


def _reach(task: Task, rng: np.random.Generator) -> tuple[csr_array, float]:
    """[seed, vertex]: the chance that the seed's own sample holds the vertex.

    On a large graph only a random share of the vertices is watched, which is returned too.
    """
    probe = rng.choice(task.train, min(len(task.train), _SEEDS_SHARING_DRAWS), replace=False)
    entries = _sample_each(task, probe, rng).nnz / len(probe) * len(task.train)
    repeats = int(np.clip(_REACH_ENTRIES / entries, 1, 8))
    share = min(1.0, _REACH_ENTRIES / entries)
    watched = np.sort(rng.permutation(task.vertices)[: math.ceil(share * task.vertices)])
    together = max(_SEEDS_SHARING_DRAWS, min(len(task.train) // 64, 2**22 // edges_per_seed(task)))
    bands = []
    for seeds in np.array_split(task.train, math.ceil(len(task.train) / together)):
        band = _sample_each(task, seeds, rng).astype(np.float32)
        for _ in range(repeats - 1):
            band += _sample_each(task, seeds, rng)
        bands.append(band[:, watched])
    reach = vstack(bands, format="csr")
    reach.data /= repeats
    return reach[:, np.flatnonzero(reach.sum(axis=0))], share


def _sample_each(task: Task, seeds: Ints, rng: np.random.Generator) -> csr_array:
    count, vertices = len(seeds), task.vertices
    ends = np.arange(count, dtype=np.int32), seeds.astype(np.int32)
    reached = csr_array((np.ones(count, bool), ends), shape=(count, vertices))
    for fanout in task.settings.fanouts:
        frontier = np.flatnonzero(np.bincount(reached.indices)).astype(np.int32)
        targets, neighbours = draw(task.graph, frontier, fanout, rng)
        hop = (np.ones(len(targets), bool), (frontier[targets], neighbours))
        reached = reached + reached @ csr_array(hop, shape=(vertices, vertices))
    return reached
