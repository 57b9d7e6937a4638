"""A mixed-integer model of a chain of steps. docs/model.md states it.

Times are lengths, not clock times, so the only big-M is a switch's dark time: a link banks the
time that it is idle as credit, and a change of circuit spends it.
"""

from itertools import combinations, pairwise

from ...models.base import Floats
from ..linear import Program
from ..scheduling.graph import Piece, StepGraph
from ..scheduling.splitting import cut
from ..scheduling.timetable import Timetable

_ORDERED_STEPS = 8


class ChainModel:
    def __init__(self, graph: StepGraph, bound_us: float, known_us: float) -> None:
        assert graph.delays_us is not None
        self.graph, self.network, self.delays_us = graph, graph.network, graph.delays_us
        self.program = program = Program()
        self.steps = range(len(graph.steps))
        self.links = sorted(
            {n for step in graph.steps for n in self.network.carriers(step.circuit)}
        )
        self.cells = [
            (s, n) for s in self.steps for n in self.network.carriers(graph.steps[s].circuit)
        ]
        self.length = [program.variable() for _ in self.steps]
        self.used = {cell: program.variable(1, integer=True) for cell in self.cells}
        self.changed = {cell: program.variable(1, integer=True) for cell in self.cells}
        self.sending = {cell: program.variable() for cell in self.cells}
        self.total = program.variable(known_us * (1 + 1e-6), cost=1.0)
        self.shares_settings = False
        self._add_total(bound_us)
        for step in self.steps:
            self._carry_every_byte(step)
            self._cut_off_thin_splits(step)
        for link in self.links:
            self._spend_idle_time_on_changes(link)
            if not self.network.links[link].local:
                self._hold_the_circuit(link)
        self._order_equal_links()

    def _add_total(self, bound_us: float) -> None:
        delays_us = sum(self.delays_us)
        self.program.row([(self.total, 1), *((own, -1) for own in self.length)], delays_us)
        self.program.row([(self.total, 1)], bound_us * (1 - 1e-9))

    def _carry_every_byte(self, step: int) -> None:
        own = self.graph.steps[step]
        links = {n: self.network.links[n] for n in self.network.carriers(own.circuit)}
        fastest = max(link.bytes_per_us for link in links.values())
        shares = [(self.sending[step, n], link.bytes_per_us / fastest) for n, link in links.items()]
        self.program.row(shares, own.size / fastest, own.size / fastest)
        self.program.row([(self.used[step, n], 1) for n in links], 1)
        for n, link in links.items():
            used = self.used[step, n]
            self.program.row(
                [(self.sending[step, n], 1), (used, -own.size / link.bytes_per_us)], upper=0
            )
            self.program.row([(self.changed[step, n], 1), (used, -1)], upper=0)

    def _cut_off_thin_splits(self, step: int) -> None:
        """On m links a step lasts at least size / m, which is convex: these are its secants."""
        own = self.graph.steps[step]
        carriers = self.network.carriers(own.circuit)
        links = [self.network.links[n] for n in carriers]
        alone_us = own.size / max(link.bytes_per_us for link in links)
        latency_us = min(link.latency_us for link in links)
        for count in range(1, max(2, len(carriers))):
            slope = alone_us / (count * (count + 1))
            terms = [(self.length[step], 1.0), *((self.used[step, n], slope) for n in carriers)]
            self.program.row(terms, latency_us + alone_us / count + slope * count)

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

    def _order_equal_links(self) -> None:
        """Equal links can swap all that they do, so put them in the order of their first steps."""
        alike: dict[object, list[int]] = {}
        for link in self.links:
            alike.setdefault(self.network.links[link].kind, []).append(link)
        for links in alike.values():
            own = [step for step in self.steps if (step, links[0]) in self.used][:_ORDERED_STEPS]
            for one, other in pairwise(links):
                terms = [
                    (self.used[step, link], sign * 2.0 ** (len(own) - place - 1))
                    for place, step in enumerate(own)
                    for link, sign in ((one, 1), (other, -1))
                ]
                self.program.row(terms, 0)

    def hint(self, table: Timetable) -> dict[int, float]:
        """The schedule's choices, with equal links put in the model's order."""
        used = {(piece.step, piece.link) for piece in table.pieces}
        changed = {
            (table.pieces[setting.pieces[0]].step, link)
            for link, settings in enumerate(table.settings)
            for setting in settings[self.graph.start != "cold" :]
        }
        source = {}
        for kind in {self.network.links[link].kind for link in self.links}:
            links = [link for link in self.links if self.network.links[link].kind == kind]
            ranked = sorted(links, key=lambda n: [(step, n) not in used for step in self.steps])
            source |= dict(zip(links, ranked, strict=True))
        return {
            variables[step, link]: float((step, source[link]) in chosen)
            for variables, chosen in ((self.used, used), (self.changed, changed))
            for step, link in self.cells
        }

    def pieces(self, values: Floats) -> list[Piece]:
        pieces = []
        for index, step in enumerate(self.graph.steps):
            links = [
                n for n in self.network.carriers(step.circuit) if values[self.used[index, n]] > 0.5
            ]
            shares = [
                max(values[self.sending[index, n]], 1e-12) * self.network.links[n].bytes_per_us
                for n in links
            ]
            pieces += [
                piece._replace(
                    reconfigures=self.shares_settings
                    and values[self.changed[index, piece.link]] > 0.5
                )
                for piece in cut(index, step, links, shares)
            ]
        return pieces
