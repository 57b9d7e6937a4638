"""The program of a flow of sums: partial sums in `scratch`, and the whole in `data`."""

import numpy as np

from ...models.base import Ints
from ...models.flows import NO_HOP, Sums
from ..arrays import indices_by, starts, sums_by
from ..verifier.reading import Hops
from ..verifier.sums import trace
from .program import Program, Programmer, Regions, Work
from .ranges import DATA, SCRATCH, merged, rows


class SumProgrammer(Programmer):
    """There is a region for each hop, and one for the additions at each height of the trees.

    A whole sum that its position does not send on needs none: it is added onto its first term.
    """

    def __init__(self, flow: Sums, hops: Hops) -> None:
        super().__init__(hops)
        self.held = held = trace(flow, hops)
        self.lanes = np.array(flow.lanes)
        self.lengths = self.lanes[held.lane]
        self.region = np.where(held.hop == NO_HOP, len(hops) + held.height, held.hop)
        self.region[: len(flow.lanes) * hops.positions] = -1
        self.in_place = np.zeros(len(held.value), bool)
        self.in_place[held.results] = held.hop[held.results] == NO_HOP
        self.in_place[held.copy_of[held.hop != NO_HOP]] = False
        self.region[self.in_place] = -1
        self.count = len(hops) + int(held.height.max()) + 1

    def regions(self) -> Regions:
        held, hops = self.held, self.hops
        received, kept = held.hop != NO_HOP, self.region >= 0
        last_use_us = held.ready_us.copy()
        np.maximum.at(last_use_us, held.copy_of[received], held.ready_us[received])
        np.maximum.at(last_use_us, held.term_rows, held.ready_us[held.sum_rows])
        last_use_us[held.results] = np.inf
        last_use_us[held.term_rows[self.in_place[held.sum_rows]]] = np.inf
        # A sum begins just before its time, so that it never lands on one of its own terms.
        first_use_us = np.where(
            received, hops.start_us[held.hop], np.nextafter(held.ready_us, -np.inf)
        )
        from_us, until_us = np.full(self.count, np.inf), np.zeros(self.count)
        np.minimum.at(from_us, self.region[kept], first_use_us[kept])
        np.maximum.at(until_us, self.region[kept], last_use_us[kept])
        places = self.region[kept] * hops.positions + held.position[kept]
        elements = sums_by(places, self.lengths[kept], self.count * hops.positions)
        return Regions(elements.reshape(self.count, -1).max(axis=1), from_us, until_us)

    def program(self, position: int) -> Program:
        held, hops = self.held, self.hops
        own = np.flatnonzero(held.position == position)
        homes = rows(DATA, starts(self.lanes)[held.lane[own]], self.lengths[own])
        for region, kept in enumerate(indices_by(self.region[own], self.count)):
            lengths = homes[kept, 2]
            homes[kept] = rows(SCRATCH, self.offsets[region] + starts(lengths), lengths)

        def home(holdings: Ints) -> Ints:
            return merged(homes[np.searchsorted(own, holdings)])

        copies = np.flatnonzero((held.hop != NO_HOP) & (held.position[held.copy_of] == position))
        program = Program(
            [home(held.copy_of[copies[sent]]) for sent in indices_by(held.hop[copies], len(hops))],
            [home(own[received]) for received in indices_by(held.hop[own], len(hops))],
        )
        terms = np.flatnonzero(held.position[held.sum_rows] == position)
        previous = -1
        for term in terms[np.argsort(held.value[held.sum_rows[terms]], kind="stable")].tolist():
            total, addend = held.sum_rows[term : term + 1], held.term_rows[term : term + 1]
            is_first, previous = total[0] != previous, total[0]
            if self.in_place[total[0]] and is_first:
                homes[np.searchsorted(own, total)] = homes[np.searchsorted(own, addend)]
                continue
            # In place, it comes after all sends, as some may be of the first term.
            time_us = np.inf if self.in_place[total[0]] else held.ready_us[total[0]]
            work = Work(time_us, "copy" if is_first else "reduce", home(total), home(addend))
            program.work.append(work)
        results = homes[np.searchsorted(own, held.results[:, position])]
        lanes, away = rows(DATA, starts(self.lanes), self.lanes), results[:, 0] != DATA
        program.work.append(Work(np.inf, "copy", merged(lanes[away]), merged(results[away])))
        return program
