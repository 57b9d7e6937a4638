"""How often each part's minibatches touch each vertex. Tables are [vertex, part]."""

import math
from itertools import islice

import numpy as np

from ...models.base import Floats, Ints
from .task import Stream, Task

_PRESAMPLED_EDGES = 2e8
_FORMULA_IS_WORTH = 16  # minibatches


def by_formula(task: Task, trainers: Ints) -> Floats:
    """SALIENT++'s recurrence, which takes neighbours' draws as independent."""
    reached = np.zeros((task.vertices, task.settings.parts), np.float32)
    reached[task.train, trainers] = 1 / task.steps
    log_missed = np.log1p(-np.minimum(reached, 1 - 1e-6))
    degrees = np.maximum(1, np.diff(task.graph.indptr))
    for fanout in task.settings.fanouts:
        drawn = np.minimum(1 - 1e-6, fanout / degrees).astype(np.float32)[:, None]
        log_missed_in_hop = task.graph.T @ np.log1p(-drawn * reached)
        reached = -np.expm1(log_missed_in_hop)
        log_missed += log_missed_in_hop
    return np.asarray(-np.expm1(log_missed))


def touches(task: Task, trainers: Ints, stream: Stream, minibatches: int) -> Floats:
    """How many of each part's first minibatches in a stream need the vertex."""
    counts = np.zeros((task.settings.parts, task.vertices), np.float32)
    for part, row in enumerate(counts):
        for sample in islice(task.samples(trainers, part, stream), minibatches):
            row[sample.vertices] += 1
    return counts.T


def by_sampling(task: Task, trainers: Ints) -> Floats:
    return touches(task, trainers, Stream.PRESAMPLING, _presampled(task)) / _presampled(task)


def estimate(task: Task, trainers: Ints) -> Floats:
    """Samples correct the formula on hot vertices, and it ranks those too rare to be sampled."""
    trust = _FORMULA_IS_WORTH / (_FORMULA_IS_WORTH + _presampled(task))
    return trust * by_formula(task, trainers) + (1 - trust) * by_sampling(task, trainers)


def edges_per_seed(task: Task) -> int:
    """At most."""
    return int(min(math.prod(fanout + 1 for fanout in task.settings.fanouts), task.graph.nnz + 1))


def _presampled(task: Task) -> int:
    settings = task.settings
    edges = min(settings.batch_size * edges_per_seed(task), len(settings.fanouts) * task.graph.nnz)
    return int(np.clip(_PRESAMPLED_EDGES / (settings.parts * max(1, edges)), 4, 128))
