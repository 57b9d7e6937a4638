"""From a graph and a sampler to a plan."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from ...models.base import Floats, Ints
from ...models.errors import InputError
from ..graphs.assignment import assign
from ..graphs.edges import Edges, adjacency
from .frequencies import estimate, gathered_rows, presample
from .metis import metis_partition
from .seeds import SeedSearch
from .task import Counts, Partition, Plan, Settings, Stream, Task

MOST_FREQUENCIES = 2**30
_EDGES_FOR_METIS = 4e6
_MOST_METIS_RUNS = 4
_WORK_SLACK = 1.03
_BALANCING_ATTEMPTS = 4


def plan(edges: Edges, settings: Settings, train: ArrayLike | None = None) -> Plan:
    """`train` is the training vertices' numbers, or a mask. The same input gives the same plan."""
    task = _task(edges, settings, train)
    attempts = int(np.clip(_EDGES_FOR_METIS / task.graph.nnz, 1, _MOST_METIS_RUNS))
    _, metis = min((metis_partition(task, n) for n in range(attempts)), key=lambda pair: pair[0])

    # The search works on a rough model, so what it finds must also win on real samples.
    candidates = [*_searched(task, metis.trainers), metis.trainers]
    sampled = presample(task, candidates)

    def completed(trainers: Ints, counts: Counts) -> Plan:
        frequencies = estimate(task, trainers, counts)
        partition = Partition(_owners(task, frequencies), trainers)
        return Plan(task, partition, frequencies, metis, sampled[-1])

    return min(map(completed, candidates, sampled), key=_expected_fetches)


def _searched(task: Task, trainers: Ints) -> Iterator[Ints]:
    """Better trainers, unless their busiest part would have more work than it has now."""
    search = SeedSearch(task, np.random.default_rng([task.settings.seed, Stream.PLANNER]))
    rows = gathered_rows(task, trainers)
    most_rows = rows.max()
    for attempt in range(_BALANCING_ATTEMPTS):
        limits = search.rows(trainers) * most_rows / rows
        trainers = search.improve(trainers, limits, polishing=attempt > 0)
        if (rows := gathered_rows(task, trainers)).max() <= _WORK_SLACK * most_rows:
            yield trainers
            return


def _expected_fetches(plan: Plan) -> float:
    return sum(
        float(column[plan.partition.owners != part].sum() - column[plan.cache(part)].sum())
        for part, column in enumerate(plan.frequencies.T)
    )


def _task(edges: Edges, settings: Settings, train: ArrayLike | None) -> Task:
    vertices = len(edges.ids)
    if vertices * settings.parts > MOST_FREQUENCIES:
        raise InputError(f"parts: vertices times parts is above the limit of {MOST_FREQUENCIES:,}")
    if train is None:
        rng = np.random.default_rng([settings.seed, Stream.TRAINING_SET])
        train = rng.permutation(vertices)[
            : max(settings.parts, int(settings.train_share * vertices))
        ]
    seeds = np.asarray(train)
    if seeds.dtype == bool and seeds.shape == (vertices,):
        seeds = np.flatnonzero(seeds)
    seeds = np.unique(seeds)
    if len(seeds) < settings.parts:
        raise InputError(
            f"parts: {len(seeds)} training vertices cannot fill {settings.parts} parts"
        )
    if seeds.dtype.kind not in "iu" or seeds[0] < 0 or seeds[-1] >= vertices:
        raise InputError(f"train: must be a mask, or vertex numbers from 0 to {vertices - 1}")
    graph = adjacency(edges.sources, edges.targets, vertices, settings.directed)
    if not graph.nnz:
        raise InputError("no edge joins two different vertices")
    return Task(edges.ids, graph, seeds.astype(np.int32), settings)


def _owners(task: Task, frequencies: Floats) -> Ints:
    """Storing a vertex saves a part its fetches or, if it would cache the vertex, one cache row."""
    rank = max(0, task.vertices - 1 - task.cache_rows)

    def coldest_cached(owners: Ints) -> Floats:
        remote = (np.where(owners == part, 0, column) for part, column in enumerate(frequencies.T))
        return np.array([np.partition(column, rank)[rank] for column in remote])

    owners: Ints = frequencies.argmax(axis=1)
    prices = np.full(task.settings.parts, coldest_cached(owners).mean())
    for turn in range(4):
        # The second term and the shrinking steps keep hot vertices from all swinging to one part.
        owners = assign(np.minimum(frequencies, prices) + 0.1 * frequencies, task.storage_room)
        prices += (coldest_cached(owners) - prices) / (turn + 3)
    return owners
