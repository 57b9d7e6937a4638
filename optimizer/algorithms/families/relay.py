"""Circuits fitted to a traffic matrix: large flows get their own, and the rest are relayed."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ....models.base import Floats
from ..circuits import MOST_SLOTS, can_route
from ..design import Candidate, Design
from ..flooding import Round
from ..matchings import heaviest_circuit
from ..routing import Router
from ..task import Task

_MOST_CIRCUITS = 64
_FITTING_WORK = 6e6  # circuits × pairs of positions, over all numbers of epochs tried
_FARTHEST = 8
_ROOM = 0.8  # the share of its time that a link is expected to give to its own pair
_SHORTCUT = 0.3  # what a hop saved is worth to others' traffic, in mean entries


class _Shape(NamedTuple):
    estimate_us: float
    epochs: int
    router: Router


def propose(task: Task) -> Iterator[Candidate]:
    task = task.bundled(MOST_SLOTS)
    if task.listed and can_route(task, None, 4 * len(task.slots)):
        yield Candidate("relay", _port_us(task) + 2 * task.latency_us, partial(_build, task))


def _port_us(task: Task) -> float:
    demand = task.demand
    return float(
        max(np.bincount(ends, demand.elements).max() for ends in demand[:2]) / task.rates.sum()
    )


def _build(task: Task) -> Design | None:
    matrix, port_us = task.demand.matrix(task.positions), _port_us(task)
    best: _Shape | None = None
    epochs, misses, work = 1, 0, 0
    while misses < 2 and epochs * len(task.slots) <= max(_MOST_CIRCUITS, len(task.slots)):
        if best and port_us + (epochs - 1) * (task.dark_us + task.latency_us) > best.estimate_us:
            break
        if (
            work := work + epochs * len(task.slots) * matrix.size
        ) > _FITTING_WORK * task.effort and best:
            break
        shape = _shape(task, matrix, epochs, port_us)
        if shape and (best is None or shape.estimate_us < best.estimate_us):
            best, misses = shape, 0
        elif best:
            misses += 1
        epochs += 1 + epochs // 4
    if best is None:
        return None
    best.router.settle(task.effort * 1.5)
    return best.router.design("relay" + f" in {best.epochs} epochs" * (best.epochs > 1))


def _shape(task: Task, matrix: Floats, epochs: int, port_us: float) -> _Shape | None:
    """Fit the circuits, then give each epoch as many rounds as pay for their latency."""
    circuits = _fitted(task, matrix, epochs, port_us)
    best = None
    for length in [*range(1, 7), 8, 12, 16, 24, 32, 64]:
        rounds = [epoch for epoch in circuits for _ in range(length)]
        if not can_route(task, None, sum(map(len, rounds))) or (length > 8 and epochs > 2):
            break
        router = Router(task, None, rounds)
        took_us = (
            router.settle(task.effort * 0.25)
            + len(rounds) * task.latency_us
            + (epochs - 1) * task.dark_us
        )
        gain = 1 - took_us / best.estimate_us if best else 1.0
        if took_us < np.inf and gain > 0:
            best = _Shape(took_us, epochs, router)
        if gain < 0.02:
            break
    return best


def _fitted(task: Task, matrix: Floats, epochs: int, port_us: float) -> list[Round]:
    """One circuit after another, each saving the most hops for the traffic that is left."""
    own, left = np.arange(task.positions), matrix.copy()
    noise = 1 + 0.05 * np.random.default_rng(0).random(matrix.shape)
    joined = np.eye(task.positions, dtype=np.float32)
    circuits: list[Round] = [[] for _ in range(epochs)]
    for slot, rate in zip(task.slots, task.rates, strict=True):
        room = _ROOM * port_us * rate / epochs
        for epoch in circuits:
            saved = _distances(joined) - 1.0
            served = np.minimum(left, room)
            weights = (
                served * np.maximum(saved, 0.5 * (left > room / 2))
                + _SHORTCUT * matrix.mean() * saved
            )
            peers = heaviest_circuit(weights * noise, slot)
            senders = own[peers >= 0]
            left[senders, peers[senders]] -= served[senders, peers[senders]]
            joined[senders, peers[senders]] = 1
            epoch.append((slot, peers))
    return circuits


def _distances(joined: Floats) -> Floats:
    reached, distances = joined > 0, 1.0 - np.eye(len(joined))
    for _ in range(_FARTHEST - 1):
        if reached.all():
            break
        distances += ~reached
        reached = reached.astype(np.float32) @ joined > 0
    return distances
