"""One part's forward and backward pass. It sends early and works while the rows travel."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ...models.base import Floats, Ints
from .model import Gates, Model, Weights
from .shard import End, Shard
from .timeline import NONE


class PeerFailedError(Exception):
    """Another part stopped, so the rows awaited from it will never come."""


class Link:
    """Messages between parts, through one queue for each. Sending never waits."""

    def __init__(self, part: int, inboxes: Sequence[Any]) -> None:
        self._part, self._inboxes = part, inboxes
        self._early: defaultdict[int, deque[Floats]] = defaultdict(deque)
        self.received_bytes = np.zeros(len(inboxes), int)

    @contextmanager
    def moving(self, out: End, values: Floats, into: End, totals: Floats) -> Iterator[None]:
        """Send from `values` now, and add what arrives to `totals` when the block ends."""
        messages = np.split(out.mix @ values[out.rows], np.cumsum(out.counts)[:-1])
        for peer in np.flatnonzero(out.counts).tolist():
            self._inboxes[peer].put((self._part, messages[peer]))
        yield
        if arrived := [self._receive(peer) for peer in np.flatnonzero(into.counts).tolist()]:
            totals[into.rows] += into.mix.T @ np.concatenate(arrived)

    def abort(self) -> None:
        for inbox in self._inboxes:
            inbox.put((self._part, None))

    def _receive(self, peer: int) -> Floats:
        while not self._early[peer]:
            sender, rows = self._inboxes[self._part].get()
            if rows is None:
                raise PeerFailedError(f"part {sender} failed")
            self._early[sender].append(rows)
            self.received_bytes[sender] += rows.nbytes
        return self._early[peer].popleft()


class Outcome(NamedTuple):
    loss: float
    states: Floats
    gradients: Weights
    received_bytes: Ints


class Worker:
    def __init__(self, shard: Shard, weights: Weights, link: Link) -> None:
        self._shard, self._model, self._link = shard, Model(weights), link
        self._border = shard.neighbours.into.rows
        self._interior = np.setdiff1d(np.arange(len(shard.inputs)), self._border)
        self._layers: list[tuple[Floats, Floats]] = []
        self._gates: list[Gates] = []

    def run(self) -> Outcome:
        shard, link = self._shard, self._link
        rows = self._gcn()
        inputs = shard.local_embeddings @ rows
        with link.moving(shard.embeddings.out, rows, shard.embeddings.into, inputs):
            pass
        incoming, states = self._gru(inputs)
        loss, gradient = self._model.loss(states, shard.targets, shard.appearances)
        of_inputs = self._gru_backward(inputs, incoming, gradient)
        of_rows = shard.local_embeddings.T @ of_inputs
        with link.moving(shard.embeddings.into, of_inputs, shard.embeddings.out, of_rows):
            pass
        self._gcn_backward(of_rows)
        return Outcome(loss, states, self._model.gradients, link.received_bytes)

    def _gcn(self) -> Floats:
        shard, leg, linear = self._shard, self._shard.neighbours, self._model.linear
        rows = np.maximum(0, linear("gcn0", shard.inputs))
        self._layers.append((shard.inputs, rows))
        for layer in range(1, shard.layers):
            sums, result = np.zeros_like(rows), np.empty_like(rows)
            with self._link.moving(leg.out, rows, leg.into, sums):
                sums += shard.local_graph @ rows
                result[self._interior] = linear(f"gcn{layer}", sums[self._interior])
            result[self._border] = linear(f"gcn{layer}", sums[self._border])
            rows = np.maximum(0, result)
            self._layers.append((sums, rows))
        return rows

    def _gcn_backward(self, gradient: Floats) -> None:
        leg, backward = self._shard.neighbours, self._model.linear_backward
        border, interior = self._border, self._interior
        for layer in reversed(range(1, self._shard.layers)):
            sums, rows = self._layers.pop()
            of_result, name = gradient * (rows > 0), f"gcn{layer}"
            of_sums, gradient = np.empty_like(sums), np.zeros_like(sums)
            of_sums[border] = backward(name, sums[border], of_result[border])
            with self._link.moving(leg.into, of_sums, leg.out, gradient):
                of_sums[interior] = backward(name, sums[interior], of_result[interior])
                gradient += self._shard.local_graph.T @ of_sums
        sums, rows = self._layers.pop()
        backward("gcn0", sums, gradient * (rows > 0))

    def _gru(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The state that each step takes up, and the one that it leaves."""
        shard = self._shard
        incoming, states = np.zeros_like(inputs), np.zeros_like(inputs)

        def work(phase: int) -> None:
            for rows in shard.steps[phase]:
                local = rows[shard.previous[rows] != NONE]
                incoming[local] = states[shard.previous[local]]
                states[rows], gates = self._model.gru(inputs[rows], incoming[rows])
                self._gates.append(gates)

        for number, leg in enumerate(shard.handovers):
            work(2 * number)
            with self._link.moving(leg.out, states, leg.into, incoming):
                work(2 * number + 1)
        work(-1)
        return incoming, states

    def _gru_backward(self, inputs: Floats, incoming: Floats, of_states: Floats) -> Floats:
        shard = self._shard
        of_inputs, of_incoming = np.zeros_like(inputs), np.zeros_like(inputs)

        def work(phase: int) -> None:
            for rows in reversed(shard.steps[phase]):
                of_inputs[rows], of_incoming[rows] = self._model.gru_backward(
                    inputs[rows], incoming[rows], self._gates.pop(), of_states[rows]
                )
                local = rows[shard.previous[rows] != NONE]
                of_states[shard.previous[local]] += of_incoming[local]

        work(-1)
        for number, leg in reversed(list(enumerate(shard.handovers))):
            with self._link.moving(leg.into, of_incoming, leg.out, of_states):
                work(2 * number + 1)
            work(2 * number)
        return of_inputs
