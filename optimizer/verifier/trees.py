"""Follow every lane of every block through a flow of trees.

Inward, each position but the owner sends its sum once, after all that it adds in has arrived and
before its receiver sends. Time rises along each path, so every path ends at the owner, which thus
gets each contribution exactly once. Outward is the same backwards, and starts from the whole sum.
"""

import numpy as np

from ...models.base import Floats, Ints
from ...models.circuit import IDLE
from ...models.collective import Collective
from ...models.flows import NO_HOP, Trees
from ...models.table import Table
from .loads import Loads
from .reading import Hops
from .rules import require

_CELLS_AT_ONCE = 1 << 20


def block_count(collective: Collective, positions: int) -> int:
    return 1 if collective.kind in ("broadcast", "reduce") else positions


def check_trees(flow: Trees, hops: Hops, collective: Collective) -> None:
    kind, positions = collective.kind, hops.positions
    needs = (
        kind in ("allreduce", "reduce_scatter", "reduce"),
        kind in ("allreduce", "allgather", "broadcast"),
    )
    has = (flow.inward is not None, flow.outward is not None)
    require(any(needs) and has == needs, f"these trees do not make up {kind}")
    blocks = block_count(collective, positions)
    block, larger_blocks = divmod(collective.elements, blocks)
    require(sum(flow.lanes) == block, "the lanes do not add up to a block")
    if flow.symmetry:
        require(blocks == positions, f"{kind} has no symmetry")
        hops.require_symmetric(flow.symmetry)
    owners = np.arange(blocks) if blocks > 1 and not flow.symmetry else np.array([collective.root])
    shape = (len(flow.lanes), len(owners), positions)
    inward, outward = (_unpack(table, shape, hops) for table in (flow.inward, flow.outward))

    # One row for each tree, whatever its lane and block.
    owner = np.tile(owners, len(flow.lanes))
    elements = np.repeat(flow.lanes, len(owners))
    if not flow.symmetry:
        elements[len(elements) - len(owners) :][:larger_blocks] += 1
    loads = Loads(hops)

    def add_loads(hop: Ints, sender: Ints, sizes: Ints) -> None:
        """With a symmetry, every position sends what all positions send of the one block."""
        sent = hop != NO_HOP
        loads.add(hop[sent], 0 if flow.symmetry else sender[sent], sizes.repeat(sent.sum(axis=1)))

    rows = max(1, _CELLS_AT_ONCE // positions)
    for first in range(0, len(owner), rows):
        batch = slice(first, first + rows)
        whole_us = np.zeros(len(owner[batch]))
        if inward is not None:
            whole_us = _sum_up(inward[batch], owner[batch], hops)
            senders = np.broadcast_to(np.arange(positions), inward[batch].shape)
            add_loads(inward[batch], senders, elements[batch])
        if outward is not None:
            senders = _copy_down(outward[batch], owner[batch], whole_us, hops)
            add_loads(outward[batch], senders, elements[batch])
    if flow.symmetry:
        last = np.concatenate([table[-1] for table in (inward, outward) if table is not None])
        extra = np.minimum(np.bincount(last[last != NO_HOP], minlength=len(hops)), larger_blocks)
        loads.add(np.arange(len(hops)), 0, extra)
    loads.require_room()


def _unpack(table: Table | None, shape: tuple[int, int, int], hops: Hops) -> Ints | None:
    if table is None:
        return None
    require(table.shape == shape, f"a table of trees has shape {table.shape}, not {shape}")
    values = table.unpack()
    hops.require_known(values)
    return values.reshape(-1, shape[-1])


def _parents(table: Ints, owner: Ints, parent: Ints) -> Ints:
    """Check that all but the owners have a parent, and make each owner its own."""
    is_owner = np.arange(table.shape[1]) == owner[:, None]
    require(np.array_equal(table == NO_HOP, is_owner), "a block misses a position of its group")
    require(((parent != IDLE) | is_owner).all(), "a block takes a hop that its node is not part of")
    return np.where(is_owner, owner[:, None], parent)


def _sum_up(table: Ints, owner: Ints, hops: Hops) -> Floats:
    """Returns when each owner has the whole sum."""
    parent = _parents(table, owner, hops.receiver(table, np.arange(hops.positions)))
    arrives_us = np.append(hops.end_us, 0.0)[table]
    passed_on_us = np.append(hops.start_us, np.inf)[np.take_along_axis(table, parent, axis=1)]
    require((arrives_us <= passed_on_us).all(), "a sum is sent on before a contribution arrives")
    return np.asarray(arrives_us.max(axis=1))


def _copy_down(table: Ints, owner: Ints, whole_us: Floats, hops: Hops) -> Ints:
    """Returns each cell's sender."""
    parent = _parents(table, owner, hops.sender(table, np.arange(hops.positions)))
    held_us = np.append(hops.end_us, 0.0)[table]
    held_us[np.arange(len(owner)), owner] = whole_us
    sent_us = np.append(hops.start_us, np.inf)[table]
    in_time = np.take_along_axis(held_us, parent, axis=1) <= sent_us
    require(in_time.all(), "a block is sent on before it has arrived whole")
    return parent
