"""The named algorithms, each a chain of its textbook steps."""

import math
from collections.abc import Callable

import numpy as np

from ...models.base import Ints
from ...models.circuit import IDLE
from ...models.flows import NO_HOP
from ...models.symmetry import Symmetry
from .blocks import RouteBlocks, TreeBlocks
from .design import Blocks, Design, Hop, design, even_lanes
from .sums import Level, summed
from .task import Task

Steps = tuple[list[Ints], Blocks]


def textbook(name: str, task: Task) -> Design:
    circuits, blocks = _ALGORITHMS[name](task)
    return design(name, [Hop(peers, n) for n, peers in enumerate(circuits)], blocks, in_turn=True)


def shifts(positions: int, distances: list[int]) -> list[Ints]:
    twice = np.tile(np.arange(positions, dtype=np.int16), 2)
    return [twice[distance % positions :][:positions] for distance in distances]


def _is_power_of_two(count: int) -> bool:
    return count & (count - 1) == 0


def _both_passes(
    task: Task, symmetry: Symmetry, circuits: list[Ints], inward: Ints, mirror: Ints
) -> Steps:
    """From a reduce-scatter: its allgather runs the same circuits backwards, on mirrored blocks."""
    block, larger = divmod(task.elements, task.positions)
    inward[0], count = NO_HOP, len(circuits)
    outward = np.where(inward == NO_HOP, NO_HOP, count * task.passes - 1 - inward)[mirror]
    sums, copies = task.kind != "allgather", task.kind != "reduce_scatter"
    blocks = TreeBlocks(
        symmetry,
        np.array([block]),
        larger,
        inward[None, None] if sums else None,
        outward[None, None] if copies else None,
    )
    return circuits * sums + circuits[::-1] * copies, blocks


def _ring(task: Task) -> Steps:
    if task.kind in ("broadcast", "reduce"):
        return _pipelined_ring(task)
    count, own = task.positions, np.arange(task.positions)
    return _both_passes(task, Symmetry.of(count), shifts(count, [1]) * (count - 1), own - 1, -own)


def _halving_doubling(task: Task) -> Steps:
    count, own = task.positions, np.arange(task.positions)
    depth = (count - 1).bit_length()
    if _is_power_of_two(count):
        lowest_bit = np.bitwise_count((own & -own) - 1).astype(int)
        circuits = [own ^ (1 << bit) for bit in range(depth)]
        return _both_passes(task, Symmetry.of(*[2] * depth), circuits, lowest_bit, own)
    # Träff's circulant form: as few steps and bytes for any count, with no nodes folded away.
    skips = [-(-count // 2**level) for level in range(1, depth + 1)]
    leaves_at = (own[:, None] < skips).sum(axis=1)
    circuits = shifts(count, [-skip for skip in skips])
    return _both_passes(task, Symmetry.of(count), circuits, leaves_at, -own)


def _recursive_doubling(task: Task) -> Steps:
    """Past a power of two, the spare positions hand in their input first and get the sum last."""
    count, own = task.positions, np.arange(task.positions)
    core = 1 << (count.bit_length() - 1)
    levels, spreading = [], []
    if core < count:
        levels.append(
            Level([Hop(np.where(own >= core, own - core, IDLE), 0)], own % core, own % core)
        )
        spreading.append([Hop(np.where(own + core < count, own + core, IDLE), 0)])
    for bit in range(core.bit_length() - 1):
        exchange = Hop(np.where(own < core, own ^ (1 << bit), IDLE), 0)
        levels.append(Level([exchange], own % core >> bit + 1, np.arange(core >> bit) >> 1))
    hops, blocks = summed(task.elements, levels, (own < core)[None], spreading)
    return [hop.peers for hop in hops], blocks


def _to_first(task: Task, symmetry: Symmetry, paths: Ints) -> RouteBlocks:
    """An alltoall, from the path of each other position's block for position 0."""
    block, larger = divmod(task.elements, task.positions)
    source = np.arange(1, task.positions)
    return RouteBlocks(symmetry, source, source * 0, np.full(len(source), block), paths, larger)


def _pairwise(task: Task) -> Steps:
    count, own = task.positions, np.arange(task.positions, dtype=np.int16)
    circuits, symmetry = shifts(count, list(range(1, count))), Symmetry.of(count)
    source, destination = (task.listed[:2]) if task.listed else (own[1:].astype(int), own[:1])
    step = (destination - source) % count - 1
    if _is_power_of_two(count) and any(slot.duplex for slot in task.slots):
        circuits, step = [own ^ other for other in range(1, count)], (source ^ destination) - 1
        symmetry = Symmetry.of(*[2] * (count.bit_length() - 1))
    if task.listed:
        return circuits, RouteBlocks(None, *task.listed, step[:, None])
    return circuits, _to_first(task, symmetry, step[:, None])


def _bruck(task: Task) -> Steps:
    count, bits = task.positions, np.arange((task.positions - 1).bit_length())
    taken = (count - np.arange(1, count))[:, None] >> bits & 1
    paths = np.sort(np.where(taken, bits, len(bits)), axis=1)
    paths[paths == len(bits)] = NO_HOP
    return shifts(count, (1 << bits).tolist()), _to_first(task, Symmetry.of(count), paths)


def _direct(task: Task) -> Steps:
    """Each pair goes in the first step in which both of its ports are free."""
    circuits: list[Ints] = []
    sends, receives, steps = [0] * task.positions, [0] * task.positions, []
    for source, destination in zip(*(ends.tolist() for ends in task.demand[:2]), strict=True):
        taken = sends[source] | receives[destination]
        step = (~taken & (taken + 1)).bit_length() - 1
        if step == len(circuits):
            circuits.append(np.full(task.positions, IDLE, np.int16))
        circuits[step][source] = destination
        sends[source] |= 1 << step
        receives[destination] |= 1 << step
        steps.append(step)
    return circuits, RouteBlocks(None, *task.demand, np.array(steps)[:, None])


def rooted(task: Task, copied_at: Ints, hops: int) -> TreeBlocks:
    """From the hop [lane, position] at which a broadcast arrives; a reduce runs that backwards."""
    table, lanes = copied_at[:, None], even_lanes(task.elements, len(copied_at))
    if task.kind == "broadcast":
        return TreeBlocks(None, lanes, 0, None, table)
    return TreeBlocks(None, lanes, 0, np.where(table == NO_HOP, NO_HOP, hops - 1 - table), None)


def _binomial_tree(task: Task) -> Steps:
    count, own = task.positions, np.arange(task.positions)
    distance = (own - task.root) % count
    copied_at = np.frexp(distance)[1] - 1
    circuits = []
    for bit in range((count - 1).bit_length()):
        circuit, child = np.full(count, IDLE), np.flatnonzero(copied_at == bit)
        parent = (child - (1 << bit)) % count
        circuit[parent if task.kind == "broadcast" else child] = (
            child if task.kind == "broadcast" else parent
        )
        circuits.append(circuit)
    order = 1 if task.kind == "broadcast" else -1
    return circuits[::order], rooted(task, copied_at[None], len(circuits))


def _pipelined_ring(task: Task) -> Steps:
    """With the number of chunks that balances the steps' latency against their length."""
    count, way = task.positions, 1 if task.kind == "broadcast" else -1
    chunks = 1
    if task.slots:
        ideal = math.sqrt((count - 2) * task.elements / task.rates.sum() / task.latency_us)
        chunks = max(1, min(round(ideal), task.elements, 512))
    distance = (np.arange(count) - task.root) * way % count
    copied_at = np.where(distance > 0, distance - 1 + np.arange(chunks)[:, None], NO_HOP)
    steps = count - 2 + chunks
    return shifts(count, [1]) * steps, rooted(task, copied_at, steps)


_ALGORITHMS: dict[str, Callable[[Task], Steps]] = {
    "ring": _ring,
    "halving_doubling": _halving_doubling,
    "recursive_doubling": _recursive_doubling,
    "pairwise": _pairwise,
    "bruck": _bruck,
    "direct": _direct,
    "binomial_tree": _binomial_tree,
}
