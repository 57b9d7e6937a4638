"""Run a placement's forward and backward pass, with a thread or a process for each part."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from queue import SimpleQueue
from typing import Any, NamedTuple, Self

import numpy as np

from ...models.base import Floats, Ints
from ...models.errors import InputError, SwotError
from .model import Weights, random_weights
from .routes import Placement
from .shard import Shard, split
from .timeline import Timeline
from .worker import Link, Outcome, PeerFailedError, Worker

_MOST_RUN_BYTES = 2**33
_ROWS_HELD = 14  # for each appearance, besides two for each layer
_MOST_DEVIATION = 1e-2  # far above float32 rounding, with the odd ReLU that it flips
_inherited_inboxes: list[Any] = []


class Data(NamedTuple):
    """`features` and `targets` have a row for each appearance."""

    weights: Weights
    features: Floats
    targets: Floats

    @classmethod
    def random(cls, timeline: Timeline) -> Self:
        settings = timeline.settings
        values = 3 * settings.features + (_ROWS_HELD + 2 * settings.layers) * settings.hidden
        if 4 * values * len(timeline) > _MOST_RUN_BYTES:
            raise InputError(
                f"hidden: a run would hold more than the limit of {_MOST_RUN_BYTES // 2**30} GiB; "
                "narrow the model, or give --plan-only"
            )
        rng = np.random.default_rng(settings.seed)
        features = rng.standard_normal((len(timeline), settings.features), np.float32)
        targets = rng.standard_normal(len(timeline), np.float32)
        return cls(random_weights(settings, rng), features, targets)


@dataclass(frozen=True)
class Pass:
    """`states` is the GRU's output at each appearance. `matrix` is bytes from row to column."""

    loss: float
    states: Floats
    gradients: Weights
    matrix: Ints

    @property
    def bytes(self) -> int:
        return int(self.matrix.sum())


def run(placement: Placement, data: Data, processes: bool = False) -> Pass:
    shards = split(placement, data.features, data.targets)
    pool: Executor
    queues: list[Any] | None = None
    if processes:  # their queues can only be handed over as they start
        context = multiprocessing.get_context("spawn")
        inboxes = [context.Queue() for _ in shards]
        pool = ProcessPoolExecutor(len(shards), context, _inherit, (inboxes,))
    else:
        pool, queues = ThreadPoolExecutor(len(shards)), [SimpleQueue() for _ in shards]
    with pool:
        futures = [
            pool.submit(_work, part, shard, data.weights, queues)
            for part, shard in enumerate(shards)
        ]
        wait(futures)
    for future in futures:  # raise the cause, not what it did to the others
        if not isinstance(future.exception(), PeerFailedError):
            future.result()
    outcomes = [future.result() for future in futures]

    in_order_of_parts = np.concatenate([outcome.states for outcome in outcomes])
    states = np.empty_like(in_order_of_parts)
    states[np.argsort(placement.keepers, kind="stable")] = in_order_of_parts
    return Pass(
        loss=sum(outcome.loss for outcome in outcomes),
        states=states,
        gradients={
            name: np.sum([outcome.gradients[name] for outcome in outcomes], axis=0)
            for name in data.weights
        },
        matrix=np.stack([outcome.received_bytes for outcome in outcomes], axis=1),
    )


def checked_run(placement: Placement, processes: bool) -> tuple[int, float]:
    """The bytes that move in a pass over random data, and that pass's `deviation`."""
    data = Data.random(placement.timeline)
    result = run(placement, data, processes)
    if not (error := deviation(result, placement, data)) <= _MOST_DEVIATION:
        raise SwotError(f"the partitioned pass differs from the pass on one part by {error:.2g}")
    return result.bytes, error


def deviation(result: Pass, placement: Placement, data: Data) -> float:
    """The largest relative difference, in states or any gradient, from a pass on one part."""
    together = np.zeros_like(placement.owners)
    alone = run(replace(placement, owners=together, keepers=together), data)
    pairs = [(result.gradients[name], alone.gradients[name]) for name in data.weights]
    return float(
        np.max(
            [
                np.linalg.norm(got - expected) / (np.linalg.norm(expected) + 1e-30)
                for got, expected in [*pairs, (result.states, alone.states)]
            ]
        )
    )


def _inherit(inboxes: list[Any]) -> None:
    for inbox in inboxes:
        inbox.cancel_join_thread()  # after a failure, rows that nobody reads must not block exit
    _inherited_inboxes[:] = inboxes


def _work(part: int, shard: Shard, weights: Weights, inboxes: Sequence[Any] | None) -> Outcome:
    link = Link(part, inboxes or _inherited_inboxes)
    try:
        return Worker(shard, weights, link).run()
    except BaseException:
        link.abort()
        raise
