"""Allgather and reduce-scatter on any circuits: each block takes the first round that it can.

Where several ports could bring a block, a maximum flow shares the blocks out so that the busiest
port ends soonest (breadth-first broadcast: Zhao et al., arXiv 2202.03356).
"""

from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np
from ortools.graph.python.max_flow import SimpleMaxFlow

from ...models.base import Bools, Floats, Ints
from ...models.flows import NO_HOP
from ...models.symmetry import Symmetry
from ..arrays import inverted
from .blocks import TreeBlocks
from .design import Design, Hop, design, even_lanes
from .task import Slot, Task

Round = list[tuple[Slot, Ints]]
"""Slots, at most 64, and the peers that each joins."""

_CELLS_AT_ONCE = 1 << 20


def flood(name: str, task: Task, symmetry: Symmetry | None, rounds: list[Round]) -> Design | None:
    """The rounds are those of the allgather; the last is repeated for as long as it takes."""
    positions, (block, larger) = task.positions, divmod(task.elements, task.positions)
    ports = max(map(len, rounds))
    most = (1 << 15) // positions if symmetry else (1 << 18) // positions**2
    lanes = max(1, min(ports * (3 if 1 < ports < 5 and positions <= 64 else 1), most, block))
    hops: list[Hop] = []
    tables: dict[bool, Ints] = {}
    # A reduce-scatter is an allgather against the circuits, run backwards.
    for backwards in {"allreduce": (True, False)}.get(task.kind, (task.kind != "allgather",)):
        filled = _fill(task, bool(symmetry), lanes, rounds, backwards)
        if filled is None:
            return None
        table, used = filled
        first, first_round = len(hops), hops[-1].round + 1 if hops else 0
        listed = [(n, slot, peers) for n, own in enumerate(used) for slot, peers in own]
        numbers = first + np.arange(len(listed))
        if backwards:
            listed, numbers = (
                [(len(used) - 1 - n, slot, peers) for n, slot, peers in listed[::-1]],
                numbers[::-1],
            )
        hops += [Hop(peers, first_round + n, slot) for n, slot, peers in listed]
        tables[backwards] = np.append(numbers, NO_HOP).astype(np.int32 if symmetry else np.int16)[
            table
        ]
    blocks = TreeBlocks(
        symmetry, even_lanes(block, lanes), larger, tables.get(True), tables.get(False)
    )
    return design(name, hops, blocks)


def forever(rounds: list[Round]) -> Iterator[Round]:
    return (rounds[min(index, len(rounds) - 1)] for index in count())


def _fill(
    task: Task, symmetric: bool, lanes: int, rounds: list[Round], backwards: bool
) -> tuple[Ints, list[Round]] | None:
    """The hop [lane, block, position] that brings each block, and the rounds that it took."""
    positions = task.positions
    has = np.eye(
        positions + 1, 1 if symmetric else positions, dtype=bool
    )  # a last row for no sender
    table = np.full((positions, has.shape[1], lanes), NO_HOP, np.int16)
    used: list[Round] = []
    hops = 0
    for current in forever(rounds):
        if has[:-1].all():
            break
        senders = np.array([peers if backwards else inverted(peers) for _, peers in current])
        rates = np.array([slot.bytes_per_us for slot, _ in current])
        before = has.copy()
        for rows in _batches(positions, has.shape[1]):
            offers = _offers(before, senders[:, rows], rows)
            receiver, block = np.nonzero(offers)
            if len(receiver):
                ports = _share(offers[receiver, block], receiver * (not symmetric), rates, lanes)
                table[rows][receiver, block] = hops + ports
                has[rows][receiver, block] = True
        if len(used) >= len(rounds) and np.array_equal(has, before):
            return None
        used.append(current)
        if (hops := hops + len(current)) > 16_000:
            return None
    return np.ascontiguousarray(table.transpose(2, 1, 0)), used


def _batches(positions: int, blocks: int) -> Iterable[slice]:
    rows = max(1, _CELLS_AT_ONCE // blocks)
    return (slice(first, min(first + rows, positions)) for first in range(0, positions, rows))


def _offers(has: Bools, senders: Ints, rows: slice) -> Ints:
    """For each receiver and block that it lacks, one bit for each port that could bring it."""
    bits = np.min_scalar_type((1 << len(senders)) - 1)
    offers = np.zeros(has[rows].shape, bits)
    for port, sender in enumerate(senders):
        offers |= has[sender].astype(bits) << bits.type(port)
    offers[has[rows]] = 0
    return offers


def _share(offers: Ints, receiver: Ints, rates: Floats, lanes: int) -> Ints:
    """The port [item, lane] that brings each lane of each item."""
    ports = len(rates)
    if ports > 16:
        masks, mask_of = np.unique(offers, return_inverse=True)
    else:
        masks, mask_of = np.arange(1 << ports, dtype=np.uint64), offers
    keys = receiver * len(masks) + mask_of
    order = np.argsort(keys, kind="stable")
    first = np.flatnonzero(np.diff(keys[order], prepend=-1))
    sizes = np.diff(first, append=len(keys)) * lanes
    owner, mask = np.divmod(keys[order[first]], len(masks))
    kind, port = np.nonzero(
        masks[mask, None].astype(np.uint64) >> np.arange(ports, dtype=np.uint64) & 1
    )
    amounts = sizes if len(kind) == len(sizes) else _balance(sizes, kind, owner, port, rates)
    chosen = np.empty((len(keys), lanes), np.int16)
    chosen[order] = np.repeat(port, amounts).reshape(-1, lanes)
    return chosen


def _balance(sizes: Ints, kind: Ints, owner: Ints, port: Ints, rates: Floats) -> Ints:
    """How much of each kind of item takes each of its ports, so that the last port ends soonest."""
    ports, kinds, outlets = len(rates), len(sizes), (int(owner.max()) + 1) * len(rates)
    source, sink = kinds + outlets, kinds + outlets + 1
    flow = SimpleMaxFlow()
    choices = flow.add_arcs_with_capacity(kind, kinds + owner[kind] * ports + port, sizes[kind])
    flow.add_arcs_with_capacity(np.full(kinds, source), np.arange(kinds), sizes)
    outlet = kinds + np.arange(outlets)
    drains = flow.add_arcs_with_capacity(outlet, np.full(outlets, sink), np.zeros(outlets, int))
    speeds = np.tile(rates / rates.max(), outlets // ports)

    def fitted(time: int) -> Ints | None:
        flow.set_arcs_capacity(drains, (speeds * time + 1e-9).astype(np.int64))
        flow.solve(source, sink)
        return flow.flows(choices) if flow.optimal_flow() == sizes.sum() else None

    low = int(np.ceil(np.bincount(owner, sizes).max() / speeds[:ports].sum() - 1e-9)) - 1
    stride = 1
    while (best := fitted(low + stride)) is None:
        low, stride = low + stride, 2 * stride
    high = low + stride
    while high - low > 1:
        if (tried := fitted(middle := (low + high) // 2)) is None:
            low = middle
        else:
            high, best = middle, tried
    return best
