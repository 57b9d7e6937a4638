"""Allreduce in one pass for tiny buffers: gather every input everywhere, and add them in order."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ....models.flows import NO_HOP
from ..blocks import SumBlocks, TreeBlocks
from ..design import Candidate, Design, design
from ..task import Task
from . import cayley, kautz

_MOST_POSITIONS = 256


def propose(task: Task) -> Iterator[Candidate]:
    if task.kind != "allreduce" or task.positions > _MOST_POSITIONS:
        return
    gather = replace(task, kind="allgather", elements=task.elements * task.positions)
    for family in (cayley, kautz):
        for inner in family.propose(gather):
            name = f"gather and sum on {inner.name}"
            yield Candidate(name, inner.estimate_us, partial(_build, name, task, inner))


def _build(name: str, task: Task, inner: Candidate) -> Design | None:
    gather = inner.build()
    if gather is None:
        return None
    trees, positions = gather.blocks, task.positions
    assert isinstance(trees, TreeBlocks) and trees.outward is not None
    table, own = trees.outward, np.arange(positions)
    if trees.symmetry:
        table = table[:, 0, trees.symmetry.times(trees.symmetry.inverse(own)[:, None], own)]
    lanes = np.arange(len(table))
    inputs = len(lanes) * positions
    lane, source, position = np.nonzero(table != NO_HOP)
    received = np.column_stack([lane * positions + source, position, table[table != NO_HOP]])
    totals = inputs + lanes.repeat(positions)
    added = np.column_stack([totals, np.tile(own, len(lanes)), np.full(inputs, NO_HOP)])
    blocks = SumBlocks(
        lanes=trees.lanes,
        parents=np.append(totals, np.full(len(lanes), -1)),
        lane_of=np.append(lanes.repeat(positions), lanes),
        holdings=np.vstack([received, added]),
    )
    return design(name, gather.hops, blocks)
