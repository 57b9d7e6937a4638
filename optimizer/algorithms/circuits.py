"""Run any collective on circuits that have already been chosen."""

from typing import NamedTuple

import numpy as np

from ...models.base import Ints
from ...models.symmetry import Symmetry
from .design import Design
from .flooding import Round, flood
from .pipelining import best_chunks, pipeline
from .routing import Router
from .task import Task

RELAYED = ("alltoall", "alltoallv", "sendrecv")
ROOTED = ("broadcast", "reduce")
MOST_SLOTS = 64
_MOST_ROUTED_CELLS = 1 << 26  # ports × rounds × positions × destinations


class Topology(NamedTuple):
    """One circuit for each slot, kept throughout."""

    symmetry: Symmetry | None
    circuits: Round


def topology_of(design: Design, switches_only: bool = False) -> Topology | None:
    """None if the design changes a slot's circuit, or leaves the choice of links open."""
    held: dict[int, tuple[Ints, int]] = {}
    for index, hop in enumerate(design.hops):
        if switches_only and hop.slot and hop.slot.local:
            continue
        peers, _ = held.setdefault(id(hop.slot), (hop.peers, index))
        if hop.slot is None or not (peers is hop.peers or np.array_equal(peers, hop.peers)):
            return None
    hops = [design.hops[index] for _, index in held.values()]
    symmetry = getattr(design.blocks, "symmetry", None)
    return Topology(symmetry, [(hop.slot, hop.peers) for hop in hops if hop.slot])


def layers(topology: Topology) -> Ints | None:
    """[distance, position]: how many a position reaches in 1, 2, ... hops; None if not all."""
    peers = np.array([peers for _, peers in topology.circuits])
    positions = peers.shape[1]
    reached = np.packbits(
        np.eye(positions + 1, 1 if topology.symmetry else positions, dtype=bool), axis=1
    )
    counts = [np.bitwise_count(reached[:-1]).sum(axis=1, dtype=int)]
    while counts[-1].min() < (1 if topology.symmetry else positions):
        reached[:-1] |= np.bitwise_or.reduce(reached[peers], axis=0)
        counts.append(np.bitwise_count(reached[:-1]).sum(axis=1, dtype=int))
        if np.array_equal(counts[-1], counts[-2]):
            return None
    new = np.diff(counts, axis=0)
    return new.sum(axis=1, keepdims=True) if topology.symmetry else new


def estimate_us(task: Task, reach: Ints) -> float:
    """The time on a topology with these layers, if its ports share the work evenly."""
    if task.kind in ROOTED:
        return best_chunks(task, len(reach))[1]
    if task.kind == "alltoall":
        blocks = float(reach.mean(axis=1) @ np.arange(1, len(reach) + 1))
    else:
        blocks = float(reach.max(axis=1).sum())
    return task.passes * (
        len(reach) * task.latency_us + blocks * task.block / float(task.rates.sum())
    )


def on_topology(name: str, task: Task, topology: Topology) -> Design | None:
    task = task.on([slot for slot, _ in topology.circuits])
    if task.kind not in (*RELAYED, *ROOTED):
        return flood(name, task, topology.symmetry, [topology.circuits])
    reach = layers(topology)
    if reach is None:
        return None
    if task.kind in ROOTED:
        return pipeline(name, task, [topology.circuits], best_chunks(task, len(reach))[0])
    symmetry = topology.symmetry if task.kind == "alltoall" else None
    return on_rounds(name, task, symmetry, [topology.circuits] * len(reach), spare=True)


def on_rounds(
    name: str, task: Task, symmetry: Symmetry | None, rounds: list[Round], spare: bool = False
) -> Design | None:
    """Trees take their rounds in the order of an allgather, and the last as often as they need.

    With `spare`, relays may take the last round once more, where that evens out enough.
    """
    if task.kind in ROOTED:
        return pipeline(name, task, rounds, 1)
    if task.kind not in RELAYED:
        return flood(name, task, symmetry, rounds)
    if not can_route(task, symmetry, sum(map(len, rounds))):
        return None
    router = Router(task, symmetry, rounds)
    spare = spare and can_route(task, symmetry, 8 * sum(map(len, rounds)))
    if spare and np.inf > router.settle() > router.least_us() + task.latency_us:
        longer = Router(task, symmetry, [*rounds, rounds[-1]])
        if longer.settle() + task.latency_us < router.sending_us:
            router = longer
    return router.design(name)


def can_route(task: Task, symmetry: Symmetry | None, hops: int) -> bool:
    return hops < 30_000 and hops * task.positions ** (1 if symmetry else 2) <= _MOST_ROUTED_CELLS
