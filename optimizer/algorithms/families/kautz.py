"""The generalised Kautz graph, x -> -kx - i: about the smallest diameter for any node count."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ....models.base import Ints
from ....models.circuit import IDLE
from ...arrays import inverted
from ..circuits import MOST_SLOTS, Topology, can_route, estimate_us, layers, on_topology
from ..design import Candidate
from ..task import Task

MOST_POSITIONS = 4096  # with no symmetry, a flow lists every pair of positions


def propose(task: Task) -> Iterator[Candidate]:
    if task.listed or task.positions > MOST_POSITIONS or not (topology := kautz(task)):
        return
    reach = layers(topology)
    task = task.on([slot for slot, _ in topology.circuits])
    if reach is not None and (
        task.kind != "alltoall" or can_route(task, None, len(reach) * len(task.slots))
    ):
        # Its ports are never quite even, and it is the slowest to build: it must promise more.
        promise_us = estimate_us(task, reach)
        unevenness = 0.005 if task.positions <= 256 else 0.2 if task.kind == "alltoall" else 0.03
        promise_us += unevenness * (promise_us - task.passes * len(reach) * task.latency_us)
        yield Candidate("kautz", promise_us, partial(on_topology, "kautz", task, topology))


def kautz(task: Task) -> Topology | None:
    plain = task.on([slot for slot in task.slots if slot.is_whole and not slot.duplex])
    slots = plain.bundled(min(MOST_SLOTS, task.positions - 1)).slots
    if len(slots) < 2:
        return None
    edges = np.arange(task.positions * len(slots))
    circuits = permutations(edges // len(slots), (-edges - 1) % task.positions, task.positions)
    return Topology(None, list(zip(slots, _without_loops(circuits), strict=True)))


def _without_loops(circuits: Ints) -> Ints:
    """Link up the positions that would send to themselves, as all wait for one short of a port."""
    looped = np.nonzero(circuits.T == IDLE)[0].tolist()
    peers, senders = circuits.tolist(), inverted(circuits).tolist()
    for sender, receiver in zip(looped, looped[1:] + looped[:1], strict=True):
        if sender != receiver:
            _add_pair(peers, senders, sender, receiver)
    return np.array(peers, np.int16)


def _add_pair(peers: list[list[int]], senders: list[list[int]], sender: int, receiver: int) -> None:
    """Into a circuit where the sender is idle; pairs in the way swap with one of the receiver's."""
    into = [own[sender] for own in peers].index(IDLE)
    other = [own[receiver] for own in senders].index(IDLE)
    while receiver != IDLE:
        displaced = senders[into][receiver]
        peers[into][sender], senders[into][receiver] = receiver, sender
        if displaced == IDLE:
            return
        onward = peers[other][displaced]
        peers[into][displaced], peers[other][displaced] = IDLE, receiver
        senders[other][receiver] = displaced
        if onward != IDLE:
            senders[other][onward] = IDLE
        sender, receiver = displaced, onward


def permutations(senders: Ints, receivers: Ints, positions: int) -> Ints:
    """Split a graph into circuits. Edge `e` must have ends `e // degree` and ±`e` mod positions."""
    edges, degree = np.arange(len(senders)), len(senders) // positions
    circuits = np.empty((degree, positions), np.int16)
    colour = (edges + edges // math.lcm(positions, degree)) % degree
    circuits[colour, senders] = np.where(senders == receivers, IDLE, receivers)
    return circuits
