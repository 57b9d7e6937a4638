"""What the models of chains and of wide graphs share: how each step is split over its links."""

from abc import ABC, abstractmethod
from itertools import pairwise

from ...models.base import Floats
from ..linear import Program
from ..scheduling.graph import Piece, StepGraph
from ..scheduling.splitting import cut
from ..scheduling.timetable import Timetable

_ORDERED_STEPS = 8


class SplitModel(ABC):
    """A cell is a step on a link that could carry it."""

    proves = True  # whether every schedule has one as quick that the model admits

    def __init__(self, graph: StepGraph, bound_us: float, known_us: float) -> None:
        self.graph, self.network = graph, graph.network
        self.program = program = Program()
        self.steps = range(len(graph.steps))
        self.carriers = [self.network.carriers(step.circuit) for step in graph.steps]
        self.links = sorted({link for own in self.carriers for link in own})
        self.cells = [(step, link) for step in self.steps for link in self.carriers[step]]
        self.length = [program.variable() for _ in self.steps]
        self.used = {cell: program.variable(1, integer=True) for cell in self.cells}
        self.sending = {cell: program.variable() for cell in self.cells}
        self.total = program.variable(known_us * (1 + 1e-6), cost=1.0)
        program.row([(self.total, 1)], bound_us * (1 - 1e-9))
        for step in self.steps:
            self._carry_every_byte(step)
            self._cut_off_thin_splits(step)
        self._order_equal_links()

    @abstractmethod
    def pieces(self, values: Floats) -> list[Piece]: ...

    def hint(self, table: Timetable) -> dict[int, float]:
        """The schedule's choices, for the solver to start from."""
        source, used = self._sources(table), {piece[:2] for piece in table.pieces}
        return {own: float((step, source[link]) in used) for (step, link), own in self.used.items()}

    def _cut(self, step: int, values: Floats) -> list[Piece]:
        links = [link for link in self.carriers[step] if values[self.used[step, link]] > 0.5]
        shares = [
            max(values[self.sending[step, link]], 1e-12) * self.network.links[link].bytes_per_us
            for link in links
        ]
        return cut(step, self.graph.steps[step], links, shares)

    def _carry_every_byte(self, step: int) -> None:
        size = self.graph.steps[step].size
        rates = {link: self.network.links[link].bytes_per_us for link in self.carriers[step]}
        fastest = max(rates.values())
        shares = [(self.sending[step, link], rate / fastest) for link, rate in rates.items()]
        self.program.row(shares, size / fastest, size / fastest)
        self.program.row([(self.used[step, link], 1) for link in rates], 1)
        for link, rate in rates.items():
            cell = step, link
            self.program.row([(self.sending[cell], 1), (self.used[cell], -size / rate)], upper=0)

    def _cut_off_thin_splits(self, step: int) -> None:
        """On m links a step lasts at least size / m, which is convex: these are its secants."""
        links = [self.network.links[link] for link in self.carriers[step]]
        alone_us = self.graph.steps[step].size / max(link.bytes_per_us for link in links)
        latency_us = min(link.latency_us for link in links)
        for count in range(1, max(2, len(links))):
            slope = alone_us / (count * (count + 1))
            terms = [(self.used[step, link], slope) for link in self.carriers[step]]
            least_us = latency_us + alone_us / count + slope * count
            self.program.row([(self.length[step], 1.0), *terms], least_us)

    def _equal_links(self) -> list[list[int]]:
        alike: dict[object, list[int]] = {}
        for link in self.links:
            alike.setdefault(self.network.links[link].kind, []).append(link)
        return list(alike.values())

    def _order_equal_links(self) -> None:
        """Equal links can swap all that they do, so put them in the order of their first steps."""
        for links in self._equal_links():
            own = [step for step in self.steps if (step, links[0]) in self.used][:_ORDERED_STEPS]
            for one, other in pairwise(links):
                terms = [
                    (self.used[step, link], sign * 2.0 ** (len(own) - place - 1))
                    for place, step in enumerate(own)
                    for link, sign in ((one, 1), (other, -1))
                ]
                self.program.row(terms, 0)

    def _sources(self, table: Timetable) -> dict[int, int]:
        """For each link, the one of the schedule that takes its place in the model's order."""
        used = {piece[:2] for piece in table.pieces}
        source: dict[int, int] = {}
        for links in self._equal_links():
            ranked = sorted(links, key=lambda n: [(step, n) not in used for step in self.steps])
            source.update(zip(links, ranked, strict=True))
        return source
