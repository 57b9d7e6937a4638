"""Every block straight to its destination, with the scheduler sharing the circuits out."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ....models import limits
from ....models.base import Floats, Ints
from ....models.circuit import IDLE
from ..blocks import RouteBlocks
from ..circuits import RELAYED
from ..design import Candidate, Design, Hop, design
from ..matchings import heaviest_matching
from ..task import Task
from ..textbook import textbook

_LARGEST_MATCHED = 512
_COVER_WORK = 1 << 20  # positions cubed, over all covers tried


def propose(task: Task) -> Iterator[Candidate]:
    if task.kind not in RELAYED or (
        task.kind != "sendrecv" and task.positions**2 > limits.TABLE_CELLS
    ):
        return
    peers, elements = task.positions - 1, task.block * (task.positions - 1)
    if task.listed:
        peers = max(np.bincount(ends).max() for ends in task.listed[:2])
        elements = max(np.bincount(ends, task.listed.elements).max() for ends in task.listed[:2])
    ports, dark_us = len(task.slots), min(slot.dark_us for slot in task.slots)
    overhead_us = peers * task.latency_us + max(0, peers - ports) * dark_us
    took_us = max(overhead_us / ports, task.latency_us) + elements / task.rates.sum()
    took_us = max(took_us, (-(-peers // ports) - 1) * (dark_us + task.latency_us))
    if any(slot.duplex for slot in task.slots) and task.positions <= limits.MATRIX_SIDE:
        yield Candidate("direct in pairs", took_us, partial(_in_pairs, task))
    if task.kind == "alltoallv" and task.positions <= _LARGEST_MATCHED:
        yield Candidate("direct", took_us, partial(_matched, task))
    elif task.kind != "alltoall" or any(slot.is_whole for slot in task.slots):
        yield Candidate("direct", took_us, partial(_unchained, task))


def _unchained(task: Task) -> Design:
    chain = textbook("direct" if task.kind == "sendrecv" else "pairwise", task)
    return design("direct", chain.hops, chain.blocks)


def _in_pairs(task: Task) -> Design:
    """A round-robin tournament, as duplex switches need."""
    positions, (source, destination, _) = task.positions, task.demand
    odd = positions - 1 + positions % 2
    low, high = np.minimum(source, destination), np.maximum(source, destination)
    turn = np.where(high == odd, 2 * low, low + high) % odd
    circuits = np.full((odd, positions), IDLE, np.int16)
    circuits[turn, source] = destination
    hops = [Hop(peers, index) for index, peers in enumerate(circuits)]
    return design("direct in pairs", hops, RouteBlocks(None, *task.demand, turn[:, None]))


def _matched(task: Task) -> Design:
    """As few permutations as the densest line allows, with large entries together.

    After Spectra (arXiv 2603.07373). An entry whose pair is in several permutations is split.
    """
    matrix = task.demand.matrix(task.positions)
    own, chance = np.arange(task.positions), np.random.default_rng(0)
    # Larger powers bring the large entries together at more cost to the small ones.
    powers = np.resize(
        [1.0, 2.0, 4.0, 0.5],
        int(task.effort * np.clip(_COVER_WORK // matrix.size // task.positions, 1, 8)),
    )
    covers = [
        _cover(matrix**power * (1 + 0.1 * (n > 3) * chance.random(matrix.shape)))
        for n, power in enumerate(powers)
    ]
    weights, circuits = min(
        ((_weights(matrix, own), own) for own in covers), key=lambda pair: pair[0].sum()
    )
    left, rows = matrix.astype(np.int64), []
    for index in np.argsort(-weights, kind="stable").tolist():
        sizes = np.minimum(left[own, circuits[index]], int(np.ceil(weights[index])) + 1)
        left[own, circuits[index]] -= sizes
        rows.append(
            np.column_stack([own, circuits[index], sizes, np.full(len(own), index)])[sizes > 0]
        )
    source, destination, elements, hop = np.concatenate(rows).T
    used = np.full(circuits.shape, IDLE, np.int16)
    used[hop, source] = destination
    hops = [Hop(peers, index) for index, peers in enumerate(used)]
    return design("direct", hops, RouteBlocks(None, source, destination, elements, hop[:, None]))


def _cover(matrix: Floats) -> Ints:
    own, open_, left = np.arange(len(matrix)), matrix > 0, matrix / matrix.max()
    circuits = []
    while open_.any():
        rows, columns = open_.sum(axis=1), open_.sum(axis=0)
        degree = max(rows.max(), columns.max())
        # Each of the densest lines must lose an entry.
        urgent = (rows == degree)[:, None] * 1.0 + (columns == degree)
        peers = heaviest_matching(left + open_ * urgent * 2 * len(matrix))
        covered = open_[own, peers]
        left[own, peers] = np.maximum(left[own, peers] - left[own, peers][covered].min(), 0)
        open_[own, peers] = False
        circuits.append(peers)
    return np.array(circuits)


def _weights(matrix: Floats, circuits: Ints) -> Floats:
    """The least total length of the permutations that carries every entry."""
    from scipy.optimize import linprog
    from scipy.sparse import csr_array

    positions = len(matrix)
    pairs = (np.arange(positions) * positions + circuits).ravel()
    circuit = np.arange(len(circuits)).repeat(positions)
    need, shared = matrix.ravel()[pairs], np.bincount(pairs)[pairs] > 1
    least = np.zeros(len(circuits))
    np.maximum.at(least, circuit[~shared], need[~shared])
    shared &= need > 0
    if not shared.any():
        return least
    distinct, row = np.unique(pairs[shared], return_inverse=True)
    covers = csr_array((np.ones(len(row)), (row, circuit[shared])), (len(distinct), len(circuits)))
    bounds = [(low, None) for low in least]
    weights: Floats = linprog(
        np.ones(len(circuits)), -covers, -matrix.ravel()[distinct], bounds=bounds
    ).x
    return weights
