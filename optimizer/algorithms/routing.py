"""Route parcels over given rounds of circuits, so that the rounds together are shortest.

Every port has a price in every round, and traffic spreads over all paths in proportion to
exp(-price), which one pass back and one forward work out. Prices then rise where a port is the
busiest of its round, and are sharpened step by step, so that the spread nears the best routing.
"""

from dataclasses import dataclass

import numpy as np

from ...models.base import Floats, Ints
from ...models.flows import NO_HOP
from ...models.symmetry import Symmetry
from ..arrays import distinct, inverted
from .blocks import RouteBlocks
from .design import Design, Hop, design
from .flooding import Round
from .task import Demand, Task

_TOLL = 0.5  # on every hop, against detours that gain nothing
_TOLL_PASSES = 3  # with fewer passes for prices to settle, the toll must keep paths short
_FEW_PASSES = 8
_DEAREST = 120.0  # keeps exp(-price) of a whole path within floating point
_SHARPEST = 12.0  # the mean price of a port at which sharpening stops
_WORK = 1.4e8  # cells of all passes
_CLOSE_ENOUGH = 1e-4
_STEP, _MOMENTUM = 0.6, 0.7
_GRAINS = 400  # to a port and round, where latency does not hide their rounding


@dataclass
class _Pass:
    weights: Floats  # [round, port, position]
    ways: list[Floats]  # for each round [position, destination]: the weight of all ways on from it
    loads: Floats  # as the prices


class Router:
    """With a symmetry it routes just the blocks for position 0, and a port has one price."""

    def __init__(self, task: Task, symmetry: Symmetry | None, rounds: list[Round]) -> None:
        self.task, self.symmetry, self.rounds = task, symmetry, rounds
        positions, ports = task.positions, max(map(len, rounds))
        own = np.arange(positions)
        self.peers = np.full((len(rounds), ports, positions), -1)
        self.rates = np.zeros((len(rounds), ports, 1))
        for index, current in enumerate(rounds):
            for port, (slot, peers) in enumerate(current):
                self.peers[index, port] = peers
                self.rates[index, port] = slot.bytes_per_us / task.element_bytes
        self.senders = inverted(self.peers)
        self.open = self.peers[:, :, : 1 if symmetry else positions] >= 0
        if symmetry:
            self.demand = Demand(
                own[1:], own[1:] * 0, np.full(positions - 1, max(1, int(task.block)))
            )
        else:
            self.demand = task.demand
        self.targets, column = np.unique(self.demand.destination, return_inverse=True)
        self.home = (self.targets, np.arange(len(self.targets)))
        self.column = column
        self.mass = np.zeros((positions, len(self.targets)))
        self.mass[self.demand.source, column] = self.demand.elements
        busiest = max(self.mass.sum(axis=0).max(), self.mass.sum(axis=1).max())
        self._ports_us = busiest / self.rates.sum(axis=1).max()  # no routing is quicker
        self.prices = np.zeros(self.open.shape)
        self.sending_us = np.inf
        self.best: _Pass | None = None

    def settle(self, effort: float = 1.0) -> float:
        """Find prices. Returns the time of the rounds' bytes: infinite if some have no way."""
        cells = self.peers.size * len(self.targets)
        passes = int(np.clip(effort * _WORK / cells, 2, 80 * effort))
        toll = max(_TOLL, _TOLL_PASSES / passes)
        # Single precision halves a large pass, and a few passes never sharpen prices beyond it.
        precision = np.float32 if passes < _FEW_PASSES else np.float64
        speeds = self.open * self.rates
        speeds /= speeds.max()
        growth, budget = 60 ** (1.5 / passes), 0.2 * speeds.sum(axis=(1, 2)).max()
        prices, drift = _project(self.prices, speeds, budget), np.zeros(self.open.shape)
        for _ in range(passes):
            spread = self._spread((prices + toll).astype(precision))
            if spread is None:
                break
            times = spread.loads / np.maximum(self.rates, 1e-30)
            longest = times.max(axis=(1, 2), keepdims=True)
            if longest.sum() < self.sending_us:
                self.sending_us, self.prices, self.best = float(longest.sum()), prices, spread
            if self.sending_us <= self._ports_us * (1 + _CLOSE_ENOUGH):
                break
            hops = max(1.0, spread.loads.sum() / self.mass.sum())
            excess = np.log(np.maximum(times / np.maximum(longest, 1e-30), 0.03))
            moved = _project(
                prices + _STEP * excess / hops**0.5 + _MOMENTUM * drift, speeds, budget
            )
            drift, prices = moved - prices, moved
            if (
                prices.max() * hops < 2 * _DEAREST
                and budget < _SHARPEST * speeds.sum(axis=(1, 2)).max()
            ):
                prices, budget = prices * growth, budget * growth
        return self.sending_us

    def least_us(self) -> float:
        """What the settled loads would take if all ports shared them evenly."""
        assert self.best is not None
        return float(self.best.loads.sum() / (self.open * self.rates).sum(axis=(1, 2)).max())

    def _spread(self, prices: Floats) -> _Pass | None:
        weights = np.broadcast_to(np.exp(-prices), self.peers.shape) * (self.peers >= 0)
        ways = [np.zeros(self.mass.shape, prices.dtype)]
        ways[0][self.home] = 1
        beyond = []
        for peers, weight in zip(self.peers[::-1], weights[::-1], strict=True):
            beyond.append(ways[-1][peers])
            ways.append(ways[-1] + np.einsum("hv,hvd->vd", weight, beyond[-1]))
            ways[-1][self.home] = 1
        ways.reverse()
        least = np.finfo(prices.dtype).tiny ** 0.9
        if ((ways[0] < least) & (self.mass > 0)).any():
            return None
        scale = self.mass.max()
        carried = (self.mass / scale).astype(prices.dtype) / np.maximum(ways[0], least)
        loads = np.empty(self.peers.shape)
        for index, (senders, weight) in enumerate(zip(self.senders, weights, strict=True)):
            loads[index] = scale * (weight * np.einsum("vd,hvd->hv", carried, beyond.pop()))
            if beyond:
                incoming = np.take_along_axis(weight, senders, axis=1) * (senders >= 0)
                carried = carried + np.einsum("hv,hvd->vd", incoming, carried[senders])
                carried[self.home] = 0
        return _Pass(weights, ways, loads.sum(axis=2, keepdims=True) if self.symmetry else loads)

    def design(self, name: str) -> Design | None:
        """Cut the spread into parcels."""
        if self.best is None:
            self.settle()
        if (spread := self.best) is None:
            return None
        latency_us = len(self.rounds) * self.task.latency_us
        fineness = min(
            _GRAINS * self.sending_us / (self.sending_us + latency_us), 3e6 / self.open.sum()
        )
        grain = max(1.0, spread.loads.sum() / self.open.sum() / max(fineness, 10))
        pair, elements = np.arange(len(self.column)), self.demand.elements.astype(np.int64)
        place = self.demand.source
        paths = np.full((len(pair), len(self.rounds)), NO_HOP, np.int16)
        hops: list[Hop] = []
        for index, current in enumerate(self.rounds):
            parcel, elements, port = self._cut(
                spread, index, place, self.column[pair], elements, grain
            )
            pair, place, paths = pair[parcel], place[parcel], paths[parcel]
            moving = np.flatnonzero(port >= 0)
            paths[moving, index] = len(hops) + port[moving]
            place[moving] = self.peers[index, port[moving], place[moving]]
            hops += [Hop(peers, index, slot) for slot, peers in current]
        order = np.argsort(pair, kind="stable")
        pair, elements, paths = pair[order], elements[order], paths[order]
        taken = paths != NO_HOP
        packed = np.full((len(paths), taken.sum(axis=1).max()), NO_HOP, np.int16)
        packed[np.arange(packed.shape[1]) < taken.sum(axis=1)[:, None]] = paths[taken]
        block, larger = divmod(self.task.elements, self.task.positions)
        if self.symmetry and not block:
            elements = elements * 0
        ends = self.demand.source[pair], self.demand.destination[pair]
        return design(name, hops, RouteBlocks(self.symmetry, *ends, elements, packed, larger))

    def _cut(
        self, spread: _Pass, index: int, place: Ints, column: Ints, elements: Ints, grain: float
    ) -> tuple[Ints, Ints, Ints]:
        """One round: the parcel that each new one is cut from, its elements, and its port or -1."""
        key = place * len(self.targets) + column
        order = np.argsort(key, kind="stable")
        first = np.flatnonzero(np.diff(key[order], prepend=-1))
        place, column = place[order[first]], column[order[first]]
        mass = np.add.reduceat(elements[order], first)
        onward, pile_ends = spread.ways[index + 1], np.cumsum(mass)
        moves = place != self.targets[column]
        rest = np.zeros(len(mass))
        chances = []  # of each port given that none before it is taken; the last is staying put
        for port in reversed(range(ports := self.peers.shape[1] + 1)):
            if port == ports - 1:
                odds = onward[place, column]
            else:
                odds = onward[self.peers[index, port][place], column]
                odds *= spread.weights[index, port][place] * moves
            rest += odds
            some = np.flatnonzero(odds)
            chances.append((some, odds[some] / rest[some]))

        # Each pile goes in whole grains. Rounding is carried on from pile to pile, so that it
        # never adds up on a port.
        grains = np.ceil(mass / grain).astype(np.int64)
        left, cuts = grains.copy(), []
        for some, chance in reversed(chances):
            own = left[some]
            taken = np.diff(np.floor(np.cumsum(own * chance) + 0.5), prepend=0).astype(np.int64)
            taken = np.where(chance == 1, own, np.clip(taken, 0, own))
            left[some] -= taken
            some = some[taken > 0]
            cuts.append(
                pile_ends[some]
                - np.floor(mass[some] * (left[some] / grains[some])).astype(np.int64)
            )
        edges = np.concatenate(cuts)
        by_edge = np.argsort(edges, kind="stable")
        port_of = np.repeat([*range(ports - 1), -1], [len(own) for own in cuts])[by_edge]
        ends = np.cumsum(elements[order])
        new_ends = distinct(np.concatenate([ends, edges[edges > 0]]))
        chosen = port_of[np.searchsorted(edges[by_edge], new_ends)]
        return order[np.searchsorted(ends, new_ends)], np.diff(new_ends, prepend=0), chosen


def _project(prices: Floats, speeds: Floats, budget: float) -> Floats:
    """Shift each round's prices alike, none below zero, until they are worth the budget."""
    flat, worth = prices.reshape(len(prices), -1), speeds.reshape(len(prices), -1)
    flat = np.where(worth > 0, flat, -1e9)
    order = np.argsort(-flat, axis=1)
    rows = np.arange(len(flat))[:, None]
    ranked, worth = flat[rows, order], worth[rows, order]
    shifts = (np.cumsum(ranked * worth, axis=1) - budget) / np.cumsum(worth, axis=1)
    return np.reshape(np.maximum(flat - shifts.max(axis=1, keepdims=True), 0), prices.shape)
