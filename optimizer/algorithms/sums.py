"""Build an allreduce in which positions add up their neighbours' partial sums, level by level."""

from typing import NamedTuple

import numpy as np

from ...models.base import Bools, Ints
from ...models.flows import NO_HOP
from ..arrays import inverted
from .blocks import SumBlocks
from .design import Hop, even_lanes


class Level(NamedTuple):
    """One round. Position `p` would add up sum `label[p]`, from those with that `parent`."""

    hops: list[Hop]
    label: Ints
    parent: Ints


def summed(
    elements: int, levels: list[Level], finishers: Bools, spreading: list[list[Hop]]
) -> tuple[list[Hop], SumBlocks]:
    """The `finishers` [lane, position] work out the whole sum, and `spreading` passes it on.

    Going back from them, a position adds up only the sums that another one needs.
    """
    lanes, positions = finishers.shape
    hops = [hop for level in levels for hop in level.hops]
    widths = [positions, *(int(level.parent.max()) + 1 for level in levels)]
    firsts = np.cumsum([0, *widths]) * lanes
    labels = [np.arange(positions), *(level.label for level in levels)]
    rows = []

    def hold(height: int, where: Bools, label: Ints, hop: int) -> None:
        lane, position = np.nonzero(where)
        value = firsts[height] + lane * widths[height] + label[position]
        rows.append(np.column_stack([value, position, np.full(len(lane), hop)]))

    needed, first_hop = finishers, len(hops)
    for height in range(len(levels), 0, -1):
        level, below = levels[height - 1], labels[height - 1]
        first_hop -= len(level.hops)
        hold(height, needed, level.label, NO_HOP)
        supplied, needed_below, offers = [np.full(positions, -1)], np.zeros_like(needed), []
        for number, hop in enumerate(level.hops, first_hop):
            sender = inverted(hop.peers)
            # With lanes, taking a sum from a neighbour beats working it out for one more lane.
            offered = np.where(
                (sender >= 0) & ((below[sender] != below) | (height > 1 and lanes > 1)),
                below[sender],
                -1,
            )
            useful = (level.parent[offered] == level.label) & (offered != supplied).all(axis=0)
            supplied.append(offered)
            offers.append((needed & useful, offered, number))
            needed_below[:, sender[useful]] |= needed[:, useful]
        keeps = (level.parent[below] == level.label) & (below != supplied).all(axis=0)
        needed = needed_below | (needed & keeps)
        for wanted, offered, number in offers:
            hold(height - 1, wanted & ~(needed & (offered == below)), offered, number)

    has = finishers
    for round_hops in spreading:
        had = has
        for hop in round_hops:
            sender = inverted(hop.peers)
            gets = had[:, sender] & (sender >= 0) & ~has
            hold(len(levels), gets, labels[-1], len(hops))
            hops.append(hop)
            has = has | gets

    lane = np.arange(lanes)[:, None]
    parents = [firsts[h] + lane * widths[h] + level.parent for h, level in enumerate(levels, 1)]
    blocks = SumBlocks(
        lanes=even_lanes(elements, lanes),
        parents=np.concatenate([*(own.ravel() for own in parents), np.full(lanes, -1)]),
        lane_of=np.concatenate([np.repeat(np.arange(lanes), width) for width in widths]),
        holdings=np.concatenate(rows),
    )
    return hops, blocks
