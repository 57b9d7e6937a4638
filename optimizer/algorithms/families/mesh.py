"""Random cycles or matchings, whatever each slot can hold.

They suit wiring with no regular form, and so few ports that a Kautz graph loads them unevenly.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ....models.base import Ints
from ....models.circuit import IDLE
from ..circuits import MOST_SLOTS, Topology, estimate_us, layers, on_topology
from ..design import Candidate
from ..task import Slot, Task
from .kautz import MOST_POSITIONS

_FEW_PORTS = (2, 3)


def propose(task: Task) -> Iterator[Candidate]:
    task = task.bundled(MOST_SLOTS)
    if task.listed or task.positions > MOST_POSITIONS or len(task.slots) > MOST_SLOTS:
        return
    if task.is_plain and (task.kind == "alltoall" or len(task.slots) not in _FEW_PORTS):
        return
    chance = np.random.default_rng(0)
    options: list[tuple[float, int, Topology]] = []
    for _ in range(int(task.effort * np.clip(4096 // task.positions, 1, 24))):
        topology = Topology(None, [(slot, random_circuit(slot, chance)) for slot in task.slots])
        if (reach := layers(topology)) is not None:
            options.append((estimate_us(task, reach), len(options), topology))
    if options:
        promise_us, _, topology = min(options)
        if all(slot.span for slot in task.slots):
            promise_us *= 1.1  # regular wiring has designs with symmetry, whose ports are even
        yield Candidate("mesh", promise_us, partial(on_topology, "mesh", task, topology))


def random_circuit(slot: Slot, chance: np.random.Generator) -> Ints:
    """One cycle through each part, or on a duplex slot its members in pairs."""
    order = np.lexsort((chance.random(len(slot.part)), slot.part))
    part = slot.part[order]
    first = np.searchsorted(part, part)
    size, place = np.searchsorted(part, part, side="right") - first, np.arange(len(part)) - first
    other = place ^ 1 if slot.duplex else (place + 1) % size
    joined = (part >= 0) & (other < size) & (other != place)
    peers = np.full(len(part), IDLE, np.int16)
    peers[order[joined]] = order[(first + other)[joined]]
    return peers
