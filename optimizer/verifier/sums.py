"""Follow every partial sum of an allreduce in which many positions add up the same values.

A lane has one tree of additions, with each position's input as a leaf. Whoever holds its root has
each contribution exactly once, and the same bits as every other holder.
"""

from dataclasses import dataclass

import numpy as np

from ...models import limits
from ...models.base import Floats, Ints
from ...models.collective import Collective
from ...models.flows import NO_HOP, Sums
from ..arrays import ramps
from .loads import Loads
from .reading import Hops
from .rules import require

_TALLEST_TREE = 64


@dataclass(frozen=True)
class Holdings:
    """One row for each value that a position comes to hold, the inputs first."""

    value: Ints
    position: Ints
    hop: Ints
    lane: Ints
    height: Ints
    ready_us: Floats
    copy_of: Ints  # for a received row, the sender's row
    sum_rows: Ints  # with `term_rows`: each addition, term by term in order
    term_rows: Ints
    results: Ints  # [lane, position]: the row of the whole sum


def trace(flow: Sums, hops: Hops) -> Holdings:
    positions, inputs = hops.positions, len(flow.lanes) * hops.positions
    parents, listed = flow.parents.unpack().astype(np.int64), flow.holdings.unpack()
    roots, lane_of, height_of = _read_forest(parents, len(flow.lanes), positions)
    require(listed.ndim == 2 and listed.shape[1] == 3, "holdings are not rows of three")
    own = np.arange(inputs)
    value, position, hop = np.vstack(
        [np.column_stack([own, own % positions, np.full(inputs, NO_HOP)]), listed]
    ).T
    hops.require_known(hop)
    require(
        min(value.min(), position.min()) >= 0
        and value.max() < len(parents)
        and position.max() < positions,
        "a holding names an unknown value or position",
    )
    keys, row_of = np.unique(value * positions + position, return_index=True)
    require(len(keys) == len(value), "a position gets one value twice")

    def rows(values: Ints, holders: Ints, fault: str) -> Ints:
        wanted = values * positions + holders
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        require((holders >= 0).all() and np.array_equal(keys[found], wanted), fault)
        return np.asarray(row_of[found])

    added = inputs + np.flatnonzero(hop[inputs:] == NO_HOP)
    require((value[added] >= inputs).all(), "a position makes up another's input")
    children = np.argsort(parents, kind="stable")
    first = np.searchsorted(parents[children], value[added])
    counts = np.searchsorted(parents[children], value[added], side="right") - first
    require(counts.sum() <= limits.TABLE_CELLS, "there are too many additions")
    sum_rows = np.repeat(added, counts)
    terms = children[np.repeat(first, counts) + ramps(counts)]
    term_rows = rows(terms, position[sum_rows], "a position adds a value that it does not hold")

    ready_us = np.append(hops.end_us, 0.0)[hop]
    for _ in range(height_of.max()):
        np.maximum.at(ready_us, sum_rows, ready_us[term_rows])
    received = np.flatnonzero(hop != NO_HOP)
    senders = hops.sender(hop[received], position[received])
    copy_of = np.full(len(value), -1)
    copy_of[received] = rows(value[received], senders, "a value's sender does not hold it")
    in_time = ready_us[copy_of[received]] <= hops.start_us[hop[received]]
    require(in_time.all(), "a value is sent before its sender holds it")
    results = rows(roots[:, None], np.arange(positions), "a position never gets the whole sum")
    return Holdings(
        value, position, hop, lane_of[value], height_of[value], ready_us, copy_of,
        sum_rows, term_rows, results,
    )  # fmt: skip


def _read_forest(parents: Ints, lanes: int, positions: int) -> tuple[Ints, Ints, Ints]:
    """Returns each lane's root, and each value's lane and height."""
    inputs = lanes * positions
    require(parents.ndim == 1 and len(parents) > inputs, "the sums lack values")
    known = (parents >= np.maximum(np.arange(len(parents)) + 1, inputs)) & (parents < len(parents))
    require((known | (parents == -1)).all(), "a value is not added into a later sum")
    lane_of, height_of = np.full(len(parents), -1), np.zeros(len(parents), np.int64)
    climbing, lane = np.arange(inputs), np.arange(inputs) // positions
    lane_of[:inputs] = lane
    for height in range(1, _TALLEST_TREE):
        rising = parents[climbing] >= 0
        if not rising.any():
            break
        climbing[rising] = parents[climbing[rising]]
        lane_of[climbing[rising]], height_of[climbing[rising]] = lane[rising], height
    tops = climbing.reshape(lanes, positions)
    require(
        (tops == tops[:, :1]).all()
        and len(np.unique(tops[:, 0])) == lanes
        and (parents[tops[:, 0]] == -1).all()
        and lane_of.min() >= 0,
        "the additions do not form one tree over all inputs of each lane",
    )
    return tops[:, 0], lane_of, height_of


def check_sums(flow: Sums, hops: Hops, collective: Collective) -> None:
    require(collective.kind == "allreduce", f"sums do not make up {collective.kind}")
    require(sum(flow.lanes) == collective.elements, "the lanes do not add up to the buffer")
    held = trace(flow, hops)
    received = held.hop != NO_HOP
    loads, elements = Loads(hops), np.array(flow.lanes)[held.lane[received]]
    loads.add(held.hop[received], held.position[received], elements)
    loads.require_room()
