"""How often each part's minibatches touch each vertex. Tables are [vertex, part]."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from ...models.base import Floats, Ints
from .sampler import MOST_TOGETHER, reached_together
from .task import Counts, Stream, Task

_PRESAMPLED_EDGES = 2e8
_BANDS = 10
_LEAST_TRUST = 0.05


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


def touches(task: Task, trainers: Ints, minibatches: int) -> Floats:
    """How many of the first minibatches that each part trains on need the vertex."""
    counts = np.zeros((task.settings.parts, task.vertices), np.float32)
    for part, row in enumerate(counts):
        for sample in islice(task.samples(trainers, part), minibatches):
            row[sample.vertices] += 1
    return counts.T


def presample(task: Task, candidates: Sequence[Ints], rounds: int | None = None) -> list[Counts]:
    """Likewise for each of several choices of trainers, on minibatches that none trains on."""
    settings = task.settings
    rng = np.random.default_rng([settings.seed, Stream.PRESAMPLING])
    streams = [
        task.minibatches(trainers, part, rng)
        for trainers in candidates
        for part in range(settings.parts)
    ]
    tables = []
    for first in range(0, len(streams), MOST_TOGETHER):
        together = streams[first : first + MOST_TOGETHER]
        tables.append(counts := np.zeros((task.vertices, len(together)), np.uint8))
        for batches in islice(zip(*together, strict=True), rounds or _presampled(task)):
            vertices, needed = reached_together(task.graph, batches, settings.fanouts, rng)
            counts[vertices] = counts.take(vertices, axis=0) + needed
    return np.hsplit(np.hstack(tables), len(candidates))


def estimate(task: Task, trainers: Ints, presampled: Counts) -> Floats:
    """The formula is smooth but biased, and samples are true but noisy.

    Within each band of heat, samples count as far as they differ from the formula beyond noise.
    """
    formula, sampled = by_formula(task, trainers), presampled / np.float32(_presampled(task))
    for guess, seen in zip(formula.T, sampled.T, strict=True):
        bands = (_BANDS * np.sqrt(guess)).astype(np.int8)
        noise = np.bincount(bands, seen * (1 - seen)) / (_presampled(task) - 1)
        spread = np.bincount(bands, (seen - guess) ** 2)
        trust = np.clip(noise / (spread + 1e-12), _LEAST_TRUST, 1 - _LEAST_TRUST)
        guess += (1 - trust[bands]) * (seen - guess)
    return formula


def gathered_rows(task: Task, trainers: Ints) -> Floats:
    """The mean size of each part's minibatches, from a few."""
    rounds = max(2, _presampled(task) // 8)
    [counts] = presample(task, [trainers], rounds)
    return np.asarray(counts.sum(axis=0) / rounds)


def edges_per_seed(task: Task) -> int:
    """At most."""
    return int(min(math.prod(fanout + 1 for fanout in task.settings.fanouts), task.graph.nnz + 1))


def _presampled(task: Task) -> int:
    settings = task.settings
    edges = min(settings.batch_size * edges_per_seed(task), len(settings.fanouts) * task.graph.nnz)
    return int(np.clip(_PRESAMPLED_EDGES / (settings.parts * max(1, edges)), 4, 128))
