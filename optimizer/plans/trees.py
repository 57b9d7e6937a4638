"""The program of a flow of trees, in place on the `data` buffer."""

from functools import cached_property

import numpy as np

from ...models.base import Ints
from ...models.collective import Collective
from ...models.flows import NO_HOP, Trees
from ..arrays import distinct, starts
from ..verifier.reading import Hops
from ..verifier.trees import block_count
from .program import Program, Programmer, Regions, Work, block_lengths
from .ranges import DATA, NOTHING, SCRATCH, joined, merged_by, rows


class TreeProgrammer(Programmer):
    def __init__(self, flow: Trees, hops: Hops, collective: Collective) -> None:
        super().__init__(hops)
        self.flow, self.collective = flow, collective
        self.inward = flow.inward.unpack() if flow.inward else None

    @cached_property
    def outward(self) -> Ints | None:
        return self.flow.outward.unpack() if self.flow.outward else None

    def regions(self) -> Regions:
        hops = self.hops
        summed = np.zeros(len(hops) + 1, bool)
        if self.inward is not None:
            summed[self.inward] = True
        return Regions(hops.elements * summed[:-1], hops.start_us, hops.end_us)

    def program(self, position: int) -> Program:
        hops, every = self.hops, np.arange(len(self.hops))
        own = np.full(len(hops), position)
        sums_out = self._cells(self.inward, own)
        sums_in = self._cells(self.inward, hops.sender(every, position))
        copies_out = self._cells(self.outward, hops.receiver(every, position))
        program = Program(list(map(joined, sums_out, copies_out)), self._cells(self.outward, own))
        for hop in np.argsort(hops.end_us, kind="stable").tolist():
            if len(sums_in[hop]):
                landing = np.array([[SCRATCH, self.offsets[hop], sums_in[hop][:, 2].sum()]])
                program.work.append(Work(hops.end_us[hop], "reduce", sums_in[hop], landing))
                program.receives[hop] = joined(landing, program.receives[hop])
        return program

    def _cells(self, table: Ints | None, holders: Ints) -> list[Ints]:
        """For each hop, the ranges for which the table names that hop at the hop's holder."""
        if table is None:
            return [NOTHING] * len(holders)
        lanes, count = len(table), len(self._ranges)
        if symmetry := self.flow.symmetry:
            lane, place = np.nonzero(table[:, 0] != NO_HOP)
            hop = table[lane, 0, place].astype(np.int64)
            block = symmetry.times(holders[hop], self._inverses[place])
        else:
            places = distinct(holders[holders >= 0])
            columns = table[:, :, places]
            lane, block, place = np.nonzero(np.append(holders, -1)[columns] == places)
            hop = columns[lane, block, place].astype(np.int64)
        hop, cell = np.divmod(np.sort(hop * count + block * lanes + lane), count)
        return merged_by(hop, self._ranges[cell], len(holders))

    @cached_property
    def _inverses(self) -> Ints:
        assert self.flow.symmetry
        return self.flow.symmetry.inverse(np.arange(self.hops.positions))

    @cached_property
    def _ranges(self) -> Ints:
        """Every lane of every block, in the order of the buffer."""
        count = block_count(self.collective, self.hops.positions)
        lengths = np.tile(self.flow.lanes, (count, 1))
        lengths[:, -1] += block_lengths(self.collective.elements, count) - sum(self.flow.lanes)
        return rows(DATA, starts(lengths.ravel()), lengths.ravel())
