"""From a list of pieces to their times, with every piece and every change as early as can be."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from .graph import START, Piece, StepGraph, Waits, ready_us
from .network import Link, Network


@dataclass
class Setting:
    circuit: int
    pieces: list[int] = field(default_factory=list)


class LinkQueue:
    """One link's pieces so far. Its last setting grows for as long as new circuits fit into it."""

    def __init__(self, network: Network, link: Link, cold: bool) -> None:
        self.network, self.link = network, link
        self.settings: list[Setting] = []
        self.latest: dict[int, int] = {}  # the last piece of each circuit in the last setting
        self.lit: Waits = ((START, link.dark_us),) if cold else ()

    def grown(self, circuit: int) -> int | None:
        """The last setting with this circuit added, or None if that takes a change."""
        if self.link.local:
            return circuit
        if circuit in self.latest:
            return self.settings[-1].circuit
        needed = self.network.setting(circuit, self.link)
        return self.network.union(self.settings[-1].circuit, needed) if self.settings else needed

    def after_change(self) -> Waits:
        return tuple([(piece, self.link.dark_us) for piece in self.latest.values()])

    def waits(self, circuit: int) -> Waits:
        """The pieces that one on this circuit would have to follow."""
        if self.grown(circuit) is None:
            return self.after_change()
        share = self.network.share_a_port
        sharing = [(p, 0.0) for c, p in self.latest.items() if c == circuit or share(c, circuit)]
        return tuple(sharing) or self.lit

    def add(self, piece: int, circuit: int, reconfigures: bool = False) -> Waits:
        grown = self.grown(circuit)
        if self.settings and not self.link.local and (grown is None or reconfigures):
            waits = self.lit = self.after_change()
            self.latest = {}
            self.settings.append(Setting(self.network.setting(circuit, self.link)))
        else:
            assert grown is not None
            waits = self.waits(circuit)
            self.settings = self.settings or [Setting(grown)]
            self.settings[-1].circuit = grown
        self.settings[-1].pieces.append(piece)
        self.latest[circuit] = piece
        return waits


@dataclass(frozen=True)
class Timetable:
    graph: StepGraph
    pieces: list[Piece]
    follows: list[Waits]  # for each piece, those before it on its link
    settings: list[list[Setting]]  # for each link
    set_late: frozenset[int]  # links that pay for their first setting
    restored: dict[int, Waits]  # links that end by changing back, and after which pieces
    starts_us: list[float]
    ends_us: list[float]
    step_ends_us: list[float]
    time_us: float

    @cached_property
    def step_starts_us(self) -> list[float]:
        starts = [math.inf] * len(self.graph.steps)
        for piece, start_us in zip(self.pieces, self.starts_us, strict=True):
            if start_us < starts[piece.step]:
                starts[piece.step] = start_us
        return starts


def timetable(graph: StepGraph, pieces: list[Piece]) -> Timetable:
    everything = frozenset(range(len(graph.network.links)))
    table = _time(graph, pieces, everything if graph.start == "cold" else frozenset())
    if not table.restored:
        return table
    # A repeating job may as well change back at its start, where a link is often idle.
    links = graph.network.links
    idle_at_first = frozenset(
        link
        for link in table.restored
        if min(table.starts_us[piece] for piece in table.settings[link][0].pieces)
        >= links[link].dark_us
    )
    choices = {idle_at_first, frozenset(table.restored)} - {frozenset()}
    tables = [table, *(_time(graph, pieces, late) for late in sorted(choices, key=len))]
    return min(tables, key=lambda table: table.time_us)


def _time(graph: StepGraph, pieces: list[Piece], set_late: frozenset[int]) -> Timetable:
    network, steps = graph.network, graph.steps
    queues = [LinkQueue(network, link, n in set_late) for n, link in enumerate(network.links)]
    starts, ends = [0.0] * len(pieces), [0.0] * (len(pieces) + 1)
    step_ends = [0.0] * (len(steps) + 1)
    follows = []
    last_waits: Waits = ()
    ready = 0.0
    for index, (step, link, size, reconfigures) in enumerate(pieces):
        circuit, _, _, waits = steps[step]
        if waits is not last_waits:
            last_waits, ready = waits, ready_us(waits, step_ends)
        queue, start = queues[link], ready
        follows.append(before := queue.add(index, circuit, reconfigures))
        for piece, delay in before:
            if ends[piece] + delay > start:
                start = ends[piece] + delay
        starts[index] = start
        ends[index] = end = start + queue.link.latency_us + size / queue.link.bytes_per_us
        if end > step_ends[step]:
            step_ends[step] = end

    restored = {}
    for link, queue in enumerate(queues if graph.start == "repeat" else ()):
        if len(queue.settings) > 1 and link not in set_late:
            first, last = queue.settings[0], queue.settings[-1]
            if (both := network.union(first.circuit, last.circuit)) is None:
                restored[link] = queue.after_change()
            else:
                first.circuit = last.circuit = both
    time_us = max(
        [ready_us(graph.finish, step_ends), *(ready_us(own, ends) for own in restored.values())]
    )
    settings = [queue.settings for queue in queues]
    return Timetable(
        graph, pieces, follows, settings, set_late, restored, starts, ends, step_ends, time_us
    )


def quickest(*tables: Timetable | None) -> Timetable:
    """The first of the quickest."""
    return min((table for table in tables if table), key=lambda table: round(table.time_us, 7))
