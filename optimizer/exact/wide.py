"""A mixed-integer model of any step graph, with at most one piece of a step on each link."""

from itertools import combinations

from ...models.base import Floats
from ..scheduling.graph import START, Piece, StepGraph, Waits
from ..scheduling.timetable import Timetable
from .splits import SplitModel


class WideModel(SplitModel):
    def __init__(self, graph: StepGraph, bound_us: float, known_us: float) -> None:
        super().__init__(graph, bound_us, known_us)
        self.horizon_us = known_us * (1 + 1e-6)
        self.ready = [self.program.variable() for _ in self.steps]
        self.start = {cell: self.program.variable() for cell in self.cells}
        self.goes_first: dict[tuple[int, int, int], int] = {}
        self.ancestors: list[set[int]] = []
        for step, own in enumerate(graph.steps):
            before = [other for other, _ in own.waits if other != START]
            self.ancestors.append(set(before).union(*(self.ancestors[n] for n in before)))
            self._wait(self.ready[step], own.waits)
        self._wait(self.total, graph.finish)
        for step, link in self.cells:
            self._send_within_the_step(step, link)
        for link in self.links:
            own_steps = [step for step in self.steps if (step, link) in self.used]
            for one, other in combinations(own_steps, 2):
                self._take_turns(link, one, other)
            self._fit_the_work(link, own_steps)
        self.proves = self._never_gains_by_interrupting()

    def _wait(self, variable: int, waits: Waits) -> None:
        for step, delay_us in waits:
            end = [] if step == START else [(self.ready[step], -1), (self.length[step], -1)]
            self.program.row([(variable, 1), *end], delay_us)

    def _less_end(self, step: int, link: int) -> list[tuple[int, float]]:
        return [(self.start[step, link], -1.0), (self.sending[step, link], -1.0)]

    def _send_within_the_step(self, step: int, number: int) -> None:
        link, cell = self.network.links[number], (step, number)
        self.program.row([(self.start[cell], 1), (self.ready[step], -1)], 0)
        end = [(self.ready[step], 1.0), (self.length[step], 1.0)]
        self.program.row([*end, *self._less_end(*cell), (self.used[cell], -link.latency_us)], 0)
        if self.graph.start == "cold":
            self.program.row([(self.start[cell], 1), (self.used[cell], -link.dark_us)], 0)

    def _take_turns(self, number: int, one: int, other: int) -> None:
        network, link = self.network, self.network.links[number]
        circuits = [self.graph.steps[step].circuit for step in (one, other)]
        clash = network.union(*(network.setting(own, link) for own in circuits)) is None
        if not clash and not network.share_a_port(*circuits):
            return
        gap_us = link.latency_us + link.dark_us * clash
        slack_us = self.horizon_us + gap_us
        both = [(self.used[step, number], -slack_us) for step in (one, other)]
        forwards = [(self.start[other, number], 1.0), *self._less_end(one, number), *both]
        if one in self.ancestors[other]:
            self.program.row(forwards, gap_us - 2 * slack_us)
            return
        first = self.goes_first[one, other, number] = self.program.variable(1, integer=True)
        backwards = [(self.start[one, number], 1.0), *self._less_end(other, number), *both]
        self.program.row([*forwards, (first, -slack_us)], gap_us - 3 * slack_us)
        self.program.row([*backwards, (first, slack_us)], gap_us - 2 * slack_us)

    def _fit_the_work(self, number: int, steps: list[int]) -> None:
        """Implied by the turns, but it tightens the relaxation: all of a link's time adds up."""
        link, program = self.network.links[number], self.program
        terms = [(self.total, 1.0)]
        holds: dict[int, int] = {}
        for step in steps:
            if self.network.is_full[circuit := self.graph.steps[step].circuit]:
                if circuit not in holds:
                    holds[circuit] = program.variable(1)
                    terms.append((holds[circuit], -link.dark_us))
                program.row([(holds[circuit], 1), (self.used[step, number], -1)], 0)
                terms.append((self.used[step, number], -link.latency_us))
                terms.append((self.sending[step, number], -1.0))
        program.row(terms, 0.0 if self.graph.start == "cold" else -link.dark_us)

    def _never_gains_by_interrupting(self) -> bool:
        """Two pieces of a step on one link can be joined if all between them are its equals."""
        steps = self.graph.steps
        waited_by: list[list[tuple[int, float]]] = [[] for _ in range(len(steps) + 1)]
        for index, waits in enumerate([*(step.waits for step in steps), self.graph.finish]):
            for before, delay_us in waits:
                waited_by[before].append((index, delay_us))
        return all(self.network.is_full[step.circuit] for step in steps) and all(
            set(steps[one].waits) == set(steps[other].waits) and waited_by[one] == waited_by[other]
            for one, other in combinations(self.steps, 2)
            if one not in self.ancestors[other]
        )

    def hint(self, table: Timetable) -> dict[int, float]:
        source = self._sources(table)
        start_us = {
            piece[:2]: own for piece, own in zip(table.pieces, table.starts_us, strict=True)
        }
        return super().hint(table) | {
            own: float(start_us.get((one, source[n]), 0) <= start_us.get((other, source[n]), 0))
            for (one, other, n), own in self.goes_first.items()
        }

    def pieces(self, values: Floats) -> list[Piece]:
        pieces = [piece for step in self.steps for piece in self._cut(step, values)]
        # Rounding in the solver must not put a piece before a step that it waits for.
        latest: dict[int, float] = {}
        order = {}
        for piece in pieces:
            before = [latest[step] for step in self.ancestors[piece.step]]
            order[piece] = max([values[self.start[piece.step, piece.link]], *before])
            latest[piece.step] = max(latest.get(piece.step, 0.0), order[piece])
        return sorted(pieces, key=order.__getitem__)
