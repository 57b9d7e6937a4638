"""A mixed-integer model of a chain of steps. docs/model.md states it.

Times are lengths, not clock times, so the only big-M is a switch's dark time: a link banks the
time that it is idle as credit, and a change of circuit spends it.
"""

from itertools import combinations

from ...models.base import Floats
from ..scheduling.graph import Piece, StepGraph
from ..scheduling.timetable import Timetable
from .splits import SplitModel


class ChainModel(SplitModel):
    def __init__(self, graph: StepGraph, bound_us: float, known_us: float) -> None:
        assert graph.delays_us is not None
        super().__init__(graph, bound_us, known_us)
        self.delays_us, self.shares_settings = graph.delays_us, False
        self.changed = {cell: self.program.variable(1, integer=True) for cell in self.cells}
        lengths = [(own, -1.0) for own in self.length]
        self.program.row([(self.total, 1), *lengths], sum(self.delays_us))
        for cell in self.cells:
            self.program.row([(self.changed[cell], 1), (self.used[cell], -1)], upper=0)
        for link in self.links:
            self._spend_idle_time_on_changes(link)
            if not self.network.links[link].local:
                self._hold_the_circuit(link)

    def _spend_idle_time_on_changes(self, number: int) -> None:
        program, link = self.program, self.network.links[number]
        banked: list[tuple[int, float]] = []
        delay_us = 0.0
        for step in self.steps:
            delay_us += self.delays_us[step]
            if (cell := (step, number)) not in self.used:
                banked.append((self.length[step], 1.0))
                continue
            before, after, carried = program.variable(), program.variable(), program.variable()
            parts = [(before, 1.0), (self.used[cell], link.latency_us), (self.sending[cell], 1.0)]
            program.row([*parts, (after, 1), (self.length[step], -1)], 0, 0)
            spent = [(self.changed[cell], -link.dark_us), (carried, -1.0)]
            program.row([*banked, (before, 1), *spent], -delay_us)
            program.row([(carried, 1), (self.used[cell], link.dark_us)], upper=link.dark_us)
            banked, delay_us = [(carried, 1.0), (after, 1.0)], 0.0

    def _hold_the_circuit(self, link: int) -> None:
        network = self.network
        own = [step for step in self.steps if (step, link) in self.used]
        circuit = {
            s: network.setting(self.graph.steps[s].circuit, network.links[link]) for s in own
        }
        distinct = list(dict.fromkeys(circuit.values()))
        partial = [one for one in distinct if not network.is_full[one]]
        if any(a != b and network.union(a, b) is not None for a in partial for b in distinct):
            self.shares_settings = True
            self._change_between_clashes(link, circuit)
        else:
            self._pass_on_one_circuit(link, circuit)

    def _pass_on_one_circuit(self, link: int, circuit: dict[int, int]) -> None:
        """A link comes to hold a circuit by a change, or by giving up its free first setting."""
        program, last_use = self.program, {own: step for step, own in circuit.items()}
        holds: dict[int, int] = {}
        unset = program.variable(0 if self.graph.start == "cold" else 1)
        for step, wanted in circuit.items():
            earlier, still_unset = holds, program.variable(1)
            holds = {
                own: program.variable(1) for own in {*earlier, wanted} if last_use[own] >= step
            }
            program.row([(holds[wanted], 1), (self.used[step, link], -1)], 0)
            program.row([(still_unset, 1), (unset, -1)], upper=0)
            program.row([(still_unset, 1), *((held, 1) for held in holds.values())], upper=1)
            gains = [(self.changed[step, link], -1.0), (unset, -1.0), (still_unset, 1.0)]
            for own, held in holds.items():
                kept = [(earlier[own], -1.0)] if own in earlier else []
                program.row([(held, 1), *kept, *(gains if own == wanted else ())], upper=0)
            unset = still_unset

    def _change_between_clashes(self, link: int, circuit: dict[int, int]) -> None:
        """Where one setting can serve several circuits, only those that clash need a change."""
        steps = list(circuit)
        for (first, one), (last, other) in combinations(enumerate(steps), 2):
            if self.network.union(circuit[one], circuit[other]) is None:
                changes = [(self.changed[step, link], 1.0) for step in steps[first + 1 : last + 1]]
                self.program.row(
                    [*changes, (self.used[one, link], -1), (self.used[other, link], -1)], -1
                )
        for last, step in enumerate(steps if self.graph.start == "cold" else ()):
            changes = [(self.changed[before, link], 1.0) for before in steps[: last + 1]]
            self.program.row([*changes, (self.used[step, link], -1)], 0)

    def hint(self, table: Timetable) -> dict[int, float]:
        source = self._sources(table)
        changes = {
            (table.pieces[setting.pieces[0]].step, link)
            for link, settings in enumerate(table.settings)
            for setting in settings[self.graph.start != "cold" :]
        }
        return super().hint(table) | {
            own: float((step, source[link]) in changes)
            for (step, link), own in self.changed.items()
        }

    def pieces(self, values: Floats) -> list[Piece]:
        pieces = [piece for step in self.steps for piece in self._cut(step, values)]
        if not self.shares_settings:
            return pieces
        return [
            piece._replace(reconfigures=bool(values[self.changed[piece.step, piece.link]] > 0.5))
            for piece in pieces
        ]
