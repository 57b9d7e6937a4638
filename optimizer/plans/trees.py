"""The program of a flow of trees, in place on the `data` buffer."""

from functools import cached_property

import numpy as np

from ...models.base import Ints
from ...models.collective import Collective
from ...models.flows import NO_HOP, Trees
from ..arrays import indices_by, starts
from ..verifier.reading import Hops
from ..verifier.trees import block_count
from .program import Program, Programmer, Regions, Work, block_lengths
from .ranges import DATA, NOTHING, SCRATCH, merged, rows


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
        program = Program([NOTHING] * len(hops), [NOTHING] * len(hops))
        sums_out, sums_in, copies_out, copies_in = (
            self._cells(table, np.broadcast_to(holders, len(hops)))
            for table, holders in (
                (self.inward, position),
                (self.inward, hops.sender(every, position)),
                (self.outward, hops.receiver(every, position)),
                (self.outward, position),
            )
        )
        for hop in np.argsort(hops.end_us, kind="stable").tolist():
            landing = NOTHING
            if len(sums_in[hop]):
                landing = rows(SCRATCH, self.offsets[hop], sums_in[hop][:, 2].sum())
                program.work.append(Work(hops.end_us[hop], "reduce", sums_in[hop], landing))
            program.sends[hop] = np.concatenate([sums_out[hop], copies_out[hop]])
            program.receives[hop] = np.concatenate([landing, copies_in[hop]])
        return program

    def _cells(self, table: Ints | None, holders: Ints) -> list[Ints]:
        """For each hop, the ranges for which the table names that hop at the hop's holder."""
        found = [NOTHING] * len(holders)
        if table is None:
            return found
        symmetry = self.flow.symmetry
        for holder in np.unique(holders[holders >= 0]).tolist():
            if symmetry:
                column = table[:, 0, symmetry.times(self._inverses, holder)].T.ravel()
            else:
                column = table[:, :, holder].T.ravel()
            wanted = np.append(holders == holder, False)
            cells = np.flatnonzero(wanted[column] & (column != NO_HOP))
            hops, hop_of = np.unique(column[cells], return_inverse=True)
            for hop, own in zip(hops.tolist(), indices_by(hop_of, len(hops)), strict=True):
                found[hop] = merged(self._ranges[cells[own]])
        return found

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
