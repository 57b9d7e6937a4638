"""The three ways in which a design says where its blocks go, one for each form of flow."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...models.base import Ints
from ...models.flows import NO_HOP, Routes, Sums, Trees
from ...models.symmetry import Symmetry
from ...models.table import Table
from ..arrays import distinct, starts
from .design import Hop, even_lanes
from .task import Task


def _busiest(hop: Ints, position: Ints, elements: Ints, hops: list[Hop]) -> Ints:
    positions = len(hops[0].peers)
    ports = hop.astype(np.int64) * positions + position
    loads = np.bincount(ports, elements, len(hops) * positions)
    return np.asarray(loads.reshape(len(hops), positions).max(axis=1), np.int64)


def _counts(table: Ints, hops: int) -> Ints:
    return np.bincount(table.ravel().astype(np.int64) + 1, minlength=hops + 1)[1:]


def _shifted(table: Ints, chunks: int, hops: int) -> Ints:
    table = table.astype(np.int32)
    return np.concatenate([np.where(table < 0, table, table + c * hops) for c in range(chunks)])


def _chunk_sizes(sizes: Ints, chunks: int) -> Ints:
    return np.diff(np.arange(chunks + 1)[:, None] * sizes // chunks, axis=0).ravel()


@dataclass(frozen=True)
class TreeBlocks:
    """Tables are [lane, block, position]. The first `larger` blocks have one more element."""

    symmetry: Symmetry | None
    lanes: Ints
    larger: int
    inward: Ints | None
    outward: Ints | None

    def loads(self, hops: list[Hop]) -> Ints:
        count, loads = len(hops), np.zeros(len(hops), np.int64)
        for table in (table for table in (self.inward, self.outward) if table is not None):
            if self.symmetry:
                for lane, size in zip(table, self.lanes, strict=True):
                    loads += _counts(lane, count) * size
                loads += np.minimum(_counts(table[-1], count), self.larger)
            else:
                loads += np.maximum(self._listed_loads(table, hops), _counts(table, count) > 0)
        return loads

    def _listed_loads(self, table: Ints, hops: list[Hop]) -> Ints:
        sizes = np.repeat(self.lanes[:, None], table.shape[1], axis=1)
        sizes[-1, : self.larger] += 1
        loads = np.zeros(len(hops), np.int64)
        columns = max(1, (1 << 20) // sizes.size)
        for first in range(0, table.shape[2], columns):
            part = table[:, :, first : first + columns]
            width = part.shape[2]
            ports = (part.astype(np.int64) + 1) * width + np.arange(width)
            sums = np.bincount(ports.ravel(), sizes.repeat(width), (len(hops) + 1) * width)
            loads = np.maximum(loads, sums.reshape(-1, width)[1:].max(axis=1).astype(np.int64))
        return loads

    def renumbered(self, numbers: Ints) -> Self:
        numbers = numbers.astype(np.min_scalar_type(-len(numbers)))
        inward, outward = (None if t is None else numbers[t] for t in (self.inward, self.outward))
        return replace(self, inward=inward, outward=outward)

    def in_chunks(self, chunks: int, hops: int) -> Self | None:
        tables = [table for table in (self.inward, self.outward) if table is not None]
        if self.lanes.min() < chunks or tables[0].size * chunks > 1 << 24:
            return None
        inward, outward = (
            None if t is None else _shifted(t, chunks, hops) for t in (self.inward, self.outward)
        )
        return replace(self, lanes=_chunk_sizes(self.lanes, chunks), inward=inward, outward=outward)

    def resized(self, task: Task) -> Self:
        blocks = 1 if task.kind in ("broadcast", "reduce") else task.positions
        block, larger = divmod(task.elements, blocks)
        return replace(self, lanes=even_lanes(block, len(self.lanes)), larger=larger)

    def needs(self) -> None:
        return None

    def flow(self) -> Trees:
        inward, outward = (None if t is None else Table.of(t) for t in (self.inward, self.outward))
        lanes = tuple(self.lanes.tolist())
        return Trees(symmetry=self.symmetry, lanes=lanes, inward=inward, outward=outward)


@dataclass(frozen=True)
class RouteBlocks:
    """With a symmetry, the blocks for the first `larger` positions have one more element."""

    symmetry: Symmetry | None
    source: Ints
    destination: Ints
    elements: Ints
    paths: Ints
    larger: int = 0

    def loads(self, hops: list[Hop]) -> Ints:
        parcel, depth = np.nonzero(self.paths != NO_HOP)
        hop = self.paths[parcel, depth]
        if self.symmetry:
            loads = np.bincount(hop, self.elements[parcel], len(hops)).astype(np.int64)
            return loads + self._extra(hops) if self.larger else loads
        return _busiest(hop, self._senders(hops)[parcel, depth], self.elements[parcel], hops)

    def _senders(self, hops: list[Hop]) -> Ints:
        places = np.empty(self.paths.shape, np.int32)
        places[:, 0] = self.source
        if self.paths.shape[1] > 1:
            peers = np.stack([hop.peers for hop in hops])
            for column in range(1, self.paths.shape[1]):
                places[:, column] = peers[self.paths[:, column - 1], places[:, column - 1]]
        return places

    def _extra(self, hops: list[Hop]) -> Ints:
        """The most extra elements on each hop; they ride with each block's last parcel."""
        last = np.zeros(len(hops[0].peers), np.int64)
        last[self.source] = np.arange(len(self.source))
        paths, senders = self.paths[last[1:]], self._senders(hops)[last[1:]]
        taken = paths != NO_HOP
        ports, counts = np.unique(
            paths[taken].astype(np.int64) * len(last) + senders[taken], return_counts=True
        )
        per_destination = np.zeros(len(hops), np.int64)
        np.maximum.at(per_destination, ports // len(last), counts)
        extra: Ints = np.minimum(_counts(paths, len(hops)), per_destination * self.larger)
        return extra

    def renumbered(self, numbers: Ints) -> Self:
        return replace(self, paths=numbers[self.paths])

    def in_chunks(self, chunks: int, hops: int) -> Self | None:
        if self.paths.size * chunks > 1 << 24:
            return None
        elements = _chunk_sizes(self.elements, chunks)
        keep = (elements > 0) | np.tile(self.elements == 0, chunks)
        source, destination = np.tile(self.source, chunks), np.tile(self.destination, chunks)
        paths = _shifted(self.paths, chunks, hops)
        return replace(
            self,
            source=source[keep],
            destination=destination[keep],
            elements=elements[keep],
            paths=paths[keep],
        )

    def resized(self, task: Task) -> Self:
        block, larger = divmod(task.elements, task.positions)
        order = np.lexsort((self.destination, self.source))
        pair, before = (
            (self.source * task.positions + self.destination)[order],
            self.elements[order],
        )
        wanted = block + (self.destination[order] < larger) * (self.symmetry is None)
        first, last = np.searchsorted(pair, pair), np.searchsorted(pair, pair, side="right") - 1
        begins = starts(before) - starts(before)[first]
        scale = np.array([begins, begins + before]) / (begins + before)[last]
        edges = np.floor(scale * (task.elements if task.listed else wanted)).astype(np.int64)
        elements = np.empty_like(self.elements)
        elements[order] = edges[1] - edges[0]
        return replace(self, elements=elements, larger=larger)

    def needs(self) -> Iterable[tuple[int, int]]:
        onward, count = self.paths[:, 1:] != NO_HOP, int(self.paths.max()) + 1
        pairs = self.paths[:, :-1][onward].astype(np.int64) * count + self.paths[:, 1:][onward]
        return [divmod(pair, count) for pair in distinct(pairs).tolist()]

    def flow(self) -> Routes:
        parcels = np.column_stack([self.source, self.destination, self.elements])
        return Routes(symmetry=self.symmetry, parcels=Table.of(parcels), paths=Table.of(self.paths))


@dataclass(frozen=True)
class SumBlocks:
    lanes: Ints
    parents: Ints
    lane_of: Ints  # of each value
    holdings: Ints

    def loads(self, hops: list[Hop]) -> Ints:
        value, position, hop = self.holdings[self.holdings[:, 2] != NO_HOP].T
        return _busiest(hop, position, self.lanes[self.lane_of[value]], hops)

    def renumbered(self, numbers: Ints) -> Self:
        holdings = np.column_stack([self.holdings[:, :2], numbers[self.holdings[:, 2]]])
        return replace(self, holdings=holdings)

    def in_chunks(self, chunks: int, hops: int) -> None:
        return None

    def resized(self, task: Task) -> Self:
        return replace(self, lanes=even_lanes(task.elements, len(self.lanes)))

    def needs(self) -> None:
        return None

    def flow(self) -> Sums:
        lanes = tuple(self.lanes.tolist())
        return Sums(lanes=lanes, parents=Table.of(self.parents), holdings=Table.of(self.holdings))
