"""Allreduce with the middle rounds merged: neighbours add up each other's partial sums.

That saves up to half the rounds of a reduce-scatter and an allgather, and sends more bytes, so it
suits small buffers. The outer levels may still split the buffer into lanes.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ..circuits import MOST_SLOTS
from ..design import Candidate, Design, Hop, design
from ..groups import divisors
from ..sums import Level, summed
from ..task import Task
from .kautz import permutations

_MOST_CELLS = 1 << 16  # lanes × positions


def propose(task: Task) -> Iterator[Candidate]:
    task = task.on([slot for slot in task.slots if slot.is_whole])
    if task.kind != "allreduce" or not task.slots:
        return
    options = [*_shuffles(task), *_cliques(task.bundled(MOST_SLOTS))]
    yield from sorted(options, key=lambda candidate: candidate.estimate_us)[:3]


def _named(family: str, lanes: int) -> str:
    return f"{family} in {lanes} lanes" if lanes > 1 else family


def _splits(task: Task, radices: list[int]) -> Iterator[tuple[int, float]]:
    """How many outer levels split the buffer, and the time that rounds and bytes then take."""
    for split in range(len(radices)):
        lanes = math.prod(radices[:split])
        if lanes > task.elements or (split and lanes * task.positions > _MOST_CELLS):
            return
        outer = sum(2 / math.prod(radices[: level + 1]) for level in range(split))
        buffers = outer + (len(radices) - split) / lanes
        rounds = len(radices) + split
        yield split, rounds * task.latency_us + buffers * task.elements / task.rates.min()


def _shuffles(task: Task) -> Iterator[Candidate]:
    """On a de Bruijn graph, which never changes. Its degree's powers must divide the positions."""
    if any(slot.duplex for slot in task.slots):
        return
    for degree in range(2, min(len(task.slots), MOST_SLOTS) + 1):
        rest, radices = task.positions, list[int]()
        while rest > degree and rest % degree == 0:
            rest, radices = rest // degree, [*radices, degree]
        if radices and rest <= degree and len((own := task.bundled(degree)).slots) == degree:
            for split, took_us in _splits(own, [*radices, rest]):
                name = _named("de Bruijn butterfly", degree**split)
                yield Candidate(name, took_us, partial(_shuffle, name, own, len(radices), split))


def _shuffle(name: str, task: Task, depth: int, split: int) -> Design:
    """After t rounds, position x has the sum of a run of inputs from `degree**t * x` on."""
    positions, degree = task.positions, len(task.slots)
    own, edges = np.arange(positions), np.arange(positions * degree)
    circuits = permutations(edges % positions, edges // degree, positions)

    def hops(index: int) -> list[Hop]:
        return [Hop(peers, index, slot) for slot, peers in zip(task.slots, circuits, strict=True)]

    levels = []
    for level in range(depth + 1):
        parent = np.arange(positions // degree**level) // degree
        levels.append(Level(hops(level), own % (parent.max() + 1), parent))
    finishers = own % degree**split == np.arange(degree**split)[:, None]
    spreading = [hops(depth + 1 + index) for index in range(split)]
    return design(name, *summed(task.elements, levels, finishers, spreading))


def _cliques(task: Task) -> Iterator[Candidate]:
    """Each level joins everyone along one digit, on slots of its own while they last."""
    ports = len(task.slots)
    duplex = any(slot.duplex for slot in task.slots)
    for largest in sorted({2, 3, 4, 5, ports // 2 + 1, ports + 1} & set(range(2, ports + 2))):
        rest, radices = task.positions, list[int]()
        while fitting := [d for d in divisors(rest)[1:] if d <= (2 if duplex else largest)]:
            rest, radices = rest // fitting[-1], [*radices, fitting[-1]]
        if rest == 1:
            own = task.bundled(sum(radices) - len(radices))
            changes = (sum(radices) - len(radices) - 1) // len(own.slots)
            for split, took_us in _splits(own, radices) if len(own.slots) >= radices[0] - 1 else ():
                name = _named(
                    f"butterfly {'x'.join(map(str, radices))}", math.prod(radices[:split])
                )
                took_us += (changes + min(changes, split)) * task.dark_us
                yield Candidate(name, took_us, partial(_clique, name, own, radices, split))


def _clique(name: str, task: Task, radices: list[int], split: int) -> Design:
    own, levels, stride, used = np.arange(task.positions), [], 1, 0
    for index, radix in enumerate(radices):
        digit, hops = own // stride % radix, []
        for shift in range(1, radix):
            slot, used = task.slots[used % len(task.slots)], used + 1
            hops.append(Hop(own + ((digit + shift) % radix - digit) * stride, index, slot))
        parent = np.arange(task.positions // stride) // radix
        stride *= radix
        levels.append(Level(hops, own // stride, parent))
    lanes = math.prod(radices[:split])
    spreading = [
        [hop._replace(round=len(radices) + index) for hop in level.hops]
        for index, level in enumerate(reversed(levels[:split]))
    ]
    finishers = own % lanes == np.arange(lanes)[:, None]
    return design(name, *summed(task.elements, levels, finishers, spreading))
