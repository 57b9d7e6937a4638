"""Beam search along a chain, over which links carry each step.

A link that is late for a step, being still dark, either joins it late or leaves its last step
early. The time comes cheapest from whichever of the two steps has more bandwidth, so the search
charges it there, and its estimates come close to what the exact split then finds.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ...models.base import Bools, Floats, Ints
from .graph import Piece, StepGraph
from .splitting import cut

_UNSET, _SPENT = -1, -2
_NEVER = 1e30
# What a microsecond is worth in which a link has been idle, and one of a change that it is spared.
_VIEWS = ((0.01, 0.01), (0, 1), (1, 1), (0, 3), (3, 3))


@dataclass
class _States:
    """Rows are partial schedules, and columns links."""

    time_us: Floats
    free_us: Floats
    held: Ints  # a setting that is needed again, or _UNSET, or _SPENT
    spare_us: Floats  # how much earlier the link could have left its last step
    last_rate: Floats  # the bandwidth of all links in that step


def search_chain(graph: StepGraph, width: int, keep: int) -> list[tuple[float, list[Piece]]]:
    """The `keep` best schedules found, each with its estimated time."""
    return _Beam(graph, width).run(keep)


@cache
def _counts(links: int) -> tuple[Ints, Ints]:
    """Pairs of how many links to take that hold the circuit and that do not; and the next lower."""
    options = list(range(links + 1))
    if links > 12:
        options = sorted({round(links * (step / 13) ** 2) for step in range(14)} | {1, 2, 3})
    lower = dict(zip(options, [-1, *options], strict=False))
    pairs = [(a, b) for a in options for b in options if a + b]
    return np.array(pairs), np.array([(lower[a], lower[b]) for a, b in pairs])


class _Beam:
    def __init__(self, graph: StepGraph, width: int) -> None:
        self.graph, self.width, network = graph, width, graph.network
        self.links = sorted({n for step in graph.steps for n in network.carriers(step.circuit)})
        links = [network.links[link] for link in self.links]
        self.rate = np.array([link.bytes_per_us for link in links])
        self.latency_us = np.array([link.latency_us for link in links])
        self.dark_us = np.array([link.dark_us for link in links])
        self._able = cache(partial(np.isin, self.links))
        self.weight = self.rate / self.rate.sum()
        self.kind = np.unique([link.kind for link in links], axis=0, return_inverse=True)[1].ravel()
        packed = network.pack(step.circuit for step in graph.steps)
        self.settings = [packed[step.circuit] for step in graph.steps]
        # For each step, where its setting is needed next.
        self.next_use: list[int | None] = [None] * len(graph.steps)
        seen: dict[int, int] = {}
        for position in reversed(range(len(graph.steps))):
            self.next_use[position] = seen.get(self.settings[position])
            seen[self.settings[position]] = position
        self.needed_at = np.zeros(max(self.settings) + 3)
        self.stamps = np.random.default_rng(0).random(max(self.settings) + 3)

    def run(self, keep: int) -> list[tuple[float, list[Piece]]]:
        row = np.zeros((1, len(self.links)))
        held = np.full(row.shape, _SPENT if self.graph.start == "cold" else _UNSET)
        states = _States(np.zeros(1), row, held, row, row + 1)
        history = []
        for position in range(len(self.graph.steps)):
            states, parents, shares = self._advance(states, position)
            history.append((parents, shares))
        state = order = np.argsort(states.time_us, kind="stable")
        shares = np.empty((len(order), len(history), len(self.links)))
        for position, (parents, own) in reversed(list(enumerate(history))):
            shares[:, position], state = own[state], parents[state]
        found: dict[object, tuple[float, list[Piece]]] = {}
        for last, own in zip(order.tolist(), shares, strict=True):
            # Schedules that differ only in their sizes, or by swapping equal links, are one.
            shape = tuple(sorted(zip(self.kind.tolist(), map(bytes, own.T > 0), strict=True)))
            if shape not in found and len(found) < keep:
                steps = enumerate(zip(self.graph.steps, own.tolist(), strict=True))
                pieces = [
                    piece for n, (step, row) in steps for piece in cut(n, step, self.links, row)
                ]
                found[shape] = float(states.time_us[last]), pieces
        return list(found.values())

    def _choices(
        self, states: _States, holds: Bools, late_us: Floats, able: Bools
    ) -> tuple[Ints, Bools]:
        """Subsets of links worth trying, and the state that each belongs to."""
        counts, below = _counts(len(self.links))
        holding, others = holds.sum(axis=1)[:, None], (able & ~holds).sum(axis=1)[:, None]
        parent, option = np.nonzero((below[:, 0] < holding) & (below[:, 1] < others))
        opens_us = np.where(able, late_us + self.latency_us - 1e-9 * self.rate, _NEVER)
        urgency = np.where((states.held >= 0) & ~holds, 1 / (1 + self.needed_at[states.held]), 0.0)
        # The earliest links first; or else sparing those whose circuits are needed soonest.
        earliest, sparing = (
            np.lexsort((opens_us + weight * urgency, ~holds), axis=1).argsort(axis=1)
            for weight in (1e-6, 1e15)
        )
        differ = (earliest != sparing).any(axis=1)[parent]
        rank = np.concatenate([earliest[parent], sparing[parent[differ]]])
        wanted = counts[np.concatenate([option, option[differ]])]
        parent = np.concatenate([parent, parent[differ]])
        limit = np.where(holds[parent], wanted[:, :1], holding[parent] + wanted[:, 1:])
        return parent, (rank < limit) & able

    def _advance(self, states: _States, position: int) -> tuple[_States, Ints, Floats]:
        assert self.graph.delays_us is not None
        step, setting = self.graph.steps[position], self.settings[position]
        able = self._able(self.graph.network.carriers(step.circuit))
        now_us = states.time_us + self.graph.delays_us[position]
        holds = (states.held == setting) & able
        lit_us = np.where(holds | (states.held == _UNSET), 0.0, states.free_us + self.dark_us)
        late_us = np.maximum(lit_us - now_us[:, None], 0.0)
        parent, used = self._choices(states, holds, late_us, able)

        wider = states.last_rate[parent] > (used @ self.rate)[:, None] * (1 - 1e-9)
        leaves = used & wider & (late_us > 0)[parent]
        # Just waiting can be better still, as the wait also counts for other links that are dark.
        both = np.flatnonzero(leaves.any(axis=1))
        parent, used = np.append(parent, parent[both]), np.vstack([used, used[both]])
        leaves = np.vstack([leaves, np.zeros_like(leaves[both])])
        rates, last_rate = used * self.rate, states.last_rate[parent]
        rate = rates.sum(axis=1)
        # The step that they leave grows, which gives each of them more to spare.
        staying = np.maximum(1 - (leaves / last_rate) @ self.rate, 0.1)
        early_us = leaves * np.minimum(late_us[parent], states.spare_us[parent] / staying[:, None])
        stretch_us = (early_us / last_rate) @ self.rate
        opens_us = (late_us + self.latency_us)[parent] - early_us
        length_us = (step.size + np.einsum("ij,ij->i", rates, opens_us)) / rate
        sending_us = (length_us[:, None] - opens_us) * used
        time_us = now_us[parent] + stretch_us + length_us

        free_us = states.free_us[parent]
        stretched_at = np.where(early_us > 0, free_us, _NEVER).min(axis=1)
        free_us = free_us + stretch_us[:, None] * (free_us >= stretched_at[:, None])
        free_us = np.where(used, time_us[:, None], free_us)
        again = self.next_use[position]
        self.needed_at[setting] = again or 0
        held = np.where(used, setting, states.held[parent])
        if again is None:
            held[held == setting] = _SPENT
        idle_us = np.where(
            held == _UNSET, self.dark_us, np.minimum(time_us[:, None] - free_us, self.dark_us)
        )

        time_us[sending_us.min(axis=1) < 0] = _NEVER
        best = self._select(time_us, idle_us, held)
        after = _States(
            time_us[best],
            free_us[best],
            held[best],
            np.where(used[best], sending_us[best], states.spare_us[parent[best]]),
            np.where(used[best], rate[best, None], last_rate[best]),
        )
        return after, parent[best], sending_us[best] * self.rate

    def _select(self, time_us: Floats, idle_us: Floats, held: Ints) -> Ints:
        """Keep the best states under several views of what readiness is worth."""
        # States that differ only by swapping equal links get the same fingerprint.
        stamp = self.stamps[np.maximum(held, _UNSET)]
        mixed = np.sqrt(idle_us + 1 + self.kind * 0.37) * (1 + stamp)
        _, distinct = np.unique(np.round(time_us + mixed.sum(axis=1), 6), return_index=True)
        distinct = distinct[time_us[distinct] < _NEVER]
        if len(distinct) <= self.width:
            return distinct
        time_us, idle_us, held = time_us[distinct], idle_us[distinct], held[distinct]
        idle = idle_us @ self.weight
        credit = np.where(held >= 0, self.dark_us, idle_us) @ self.weight
        views = [time_us - a * idle - b * credit for a, b in _VIEWS]
        order = np.argsort(views, axis=1, kind="stable")[:, : self.width].T.ravel()
        first = np.sort(np.unique(order, return_index=True)[1])
        return distinct[order[first[: self.width]]]
