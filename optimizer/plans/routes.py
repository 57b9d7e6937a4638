"""The program of a flow of routes, from `input` through `scratch` to `output`."""

from functools import cached_property

import numpy as np

from ...models.base import Ints
from ...models.collective import Collective
from ...models.flows import NO_HOP, Routes
from ..arrays import indices_by, starts
from ..verifier.reading import Hops
from ..verifier.routes import walk
from .program import Program, Programmer, Regions, block_lengths
from .ranges import INPUT, OUTPUT, SCRATCH, merged, rows


def exchanged(collective: Collective, group: int, size: int, position: int) -> tuple[Ints, Ints]:
    """The elements that a position has for each position of its group, and gets from each."""
    if collective.kind == "alltoall":
        blocks = block_lengths(collective.elements, size)
        return blocks, np.full(size, blocks[position])
    if collective.kind == "alltoallv":
        matrix = collective.matrix_of(group)
        both = np.array([matrix[position], [row[position] for row in matrix]])
        return both[0] // collective.element_bytes, both[1] // collective.element_bytes
    sent, received = np.zeros((2, size), np.int64)
    for source, destination in collective.pairs or ():
        if source == position:
            sent[destination] = collective.elements
        if destination == position:
            received[source] = collective.elements
    return sent, received


class RouteProgrammer(Programmer):
    def __init__(self, flow: Routes, hops: Hops, collective: Collective, group: int) -> None:
        super().__init__(hops)
        self.flow, self.collective, self.group = flow, collective, group
        self.parcels, paths, places = walk(flow, hops)
        # One leg for each hop of each parcel.
        self.parcel, depth = np.nonzero(paths != NO_HOP)
        self.hop = paths[self.parcel, depth].astype(np.int64)
        self.start, self.end = places[self.parcel, depth], places[self.parcel, depth + 1]
        self.is_first = depth == 0
        self.is_last = np.roll(self.is_first, -1)

    def regions(self) -> Regions:
        hops, relayed = self.hops, np.flatnonzero(~self.is_last)
        until_us = hops.end_us.copy()
        np.maximum.at(until_us, self.hop[relayed], hops.end_us[self.hop[relayed + 1]])
        return Regions(hops.elements * (until_us > hops.end_us), hops.start_us, until_us)

    def program(self, position: int) -> Program:
        sent, received = exchanged(self.collective, self.group, self.hops.positions, position)
        leaving, _, destination, lengths = self._legs(self.start, position)
        sends = rows(INPUT, starts(sent)[destination] + self._within[0][leaving], lengths)
        arriving, source, _, lengths = self._legs(self.end, position)
        receives = rows(OUTPUT, starts(received)[source] + self._within[0][arriving], lengths)

        by_hop = indices_by(self.hop[arriving], len(self.hops))
        for hop, own in enumerate(by_hop):
            if len(relayed := own[~self.is_last[arriving[own]]]):
                waiting = lengths[relayed]
                receives[relayed] = rows(SCRATCH, self.offsets[hop] + starts(waiting), waiting)
        onward = ~self.is_first[leaving]
        sends[onward] = receives[np.searchsorted(arriving, leaving[onward] - 1)]
        return Program(
            [merged(sends[own]) for own in indices_by(self.hop[leaving], len(self.hops))],
            [merged(receives[own]) for own in by_hop],
        )

    def _legs(self, places: Ints, position: int) -> tuple[Ints, Ints, Ints, Ints]:
        """The legs with this end at the position, and their source, destination and length."""
        symmetry = self.flow.symmetry
        if symmetry is None:
            legs = np.flatnonzero(places == position)
            source, destination, elements = self.parcels[self.parcel[legs]].T
            return legs, source, destination, elements
        source, _, elements = self.parcels[self.parcel].T
        destination = symmetry.times(position, symmetry.inverse(places))
        is_larger = destination < self.collective.elements % self.hops.positions
        lengths = elements + (is_larger & (self._within[1] == 1))
        return np.arange(len(places)), symmetry.times(destination, source), destination, lengths

    @cached_property
    def _within(self) -> Ints:
        """For each leg, its parcel's offset in its pair's block, and whether it ends the block."""
        source, destination, elements = self.parcels.T
        pair = source * self.hops.positions + destination
        order = np.argsort(pair, kind="stable")
        pair, before = pair[order], starts(elements[order])
        within = np.empty((2, len(pair)), np.int64)
        within[0, order] = before - before[np.searchsorted(pair, pair)]
        within[1, order] = np.append(pair[1:] != pair[:-1], True)
        return within[:, self.parcel]
