"""First schedules for step graphs that are not chains."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable

from .graph import Piece, Step, StepGraph, ready_us
from .splitting import cut, fill
from .timetable import LinkQueue

_BISECTIONS = 14
_MOST_PUT_OFF = 64


class _Draft:
    """A schedule that grows piece by piece."""

    def __init__(self, graph: StepGraph) -> None:
        self.graph, self.links = graph, graph.network.links
        self.queues = [LinkQueue(graph.network, link, graph.start == "cold") for link in self.links]
        self.pieces: list[Piece] = []
        self.ends = [0.0]  # the zero stays last, for START
        self.step_ends = [0.0] * (len(graph.steps) + 1)

    def ready_us(self, step: Step) -> float:
        return ready_us(step.waits, self.step_ends)

    def free_us(self, link: int, circuit: int) -> float:
        return ready_us(self.queues[link].waits(circuit), self.ends)

    def idle_us(self, link: int, circuit: int) -> float:
        """When the link could begin on the circuit, or begin to change to it."""
        return max([self.ends[piece] for piece, _ in self.queues[link].waits(circuit)], default=0.0)

    def add(self, piece: Piece) -> None:
        step, link = self.graph.steps[piece.step], self.links[piece.link]
        waits = self.queues[piece.link].add(len(self.pieces), step.circuit)
        start = max(self.ready_us(step), ready_us(waits, self.ends))
        end = start + link.latency_us + piece.size / link.bytes_per_us
        self.pieces.append(piece)
        self.ends.insert(-1, end)
        self.step_ends[piece.step] = max(self.step_ends[piece.step], end)


def _followers(graph: StepGraph) -> list[list[int]]:
    followers: list[list[int]] = [[] for _ in range(len(graph.steps) + 1)]
    for index, step in enumerate(graph.steps):
        for before, _ in step.waits:
            followers[before].append(index)
    return followers


def _tails_us(graph: StepGraph) -> list[float]:
    """From each step's start to the job's end, with every step on one link of its own."""
    network, tails = graph.network, [0.0] * (len(graph.steps) + 1)
    for before, delay_us in graph.finish:
        tails[before] = delay_us
    for index, step in reversed(list(enumerate(graph.steps))):
        link = network.links[network.carriers(step.circuit)[0]]
        tails[index] += link.latency_us + step.size / link.bytes_per_us
        for before, delay_us in step.waits:
            tails[before] = max(tails[before], delay_us + tails[index])
    return tails


def _dispatch(graph: StepGraph, place: Callable[[_Draft, int, float], float | None]) -> list[Piece]:
    """Offer the steps to `place` as they become ready, longest tail first.

    It adds a step's pieces, or returns a later time at which to be offered the step again.
    """
    steps, draft = graph.steps, _Draft(graph)
    followers, tails = _followers(graph), _tails_us(graph)
    waiting = [sum(before >= 0 for before, _ in step.waits) for step in steps]
    queue = sorted((draft.ready_us(s), -tails[n], n) for n, s in enumerate(steps) if not waiting[n])
    while queue:
        now_us, rank, index = heapq.heappop(queue)
        if (later_us := place(draft, index, now_us)) is not None:
            heapq.heappush(queue, (later_us, rank, index))
            continue
        for after in followers[index]:
            waiting[after] -= 1
            if not waiting[after]:
                heapq.heappush(queue, (draft.ready_us(steps[after]), -tails[after], after))
    return draft.pieces


def interleaved(graph: StepGraph, pieces: list[Piece]) -> list[Piece]:
    """The same pieces on the same links, so ordered that work with time to spare fills the gaps."""
    pieces_of: list[list[Piece]] = [[] for _ in graph.steps]
    for piece in pieces:
        pieces_of[piece.step].append(piece)
    # A step that has been put off many times is placed anyway, which bounds the work.
    patience = [_MOST_PUT_OFF] * len(graph.steps)

    def place(draft: _Draft, index: int, now_us: float) -> float | None:
        circuit = graph.steps[index].circuit
        idle_us = min(draft.idle_us(piece.link, circuit) for piece in pieces_of[index])
        if idle_us > now_us and patience[index]:
            patience[index] -= 1
            return idle_us
        for piece in pieces_of[index]:
            draft.add(piece)
        return None

    return _dispatch(graph, place)


def listed(graph: StepGraph, generous: bool) -> list[Piece]:
    """Each step onto the links that are free soonest.

    Unless `generous`, a step takes only its share of the links that its level competes for.
    """
    network, shares = graph.network, {} if generous else _fair_shares(graph)

    def place(draft: _Draft, index: int, now_us: float) -> None:
        step, options = graph.steps[index], []
        for link in network.carriers(step.circuit):
            own, free = draft.queues[link], max(now_us, draft.free_us(link, step.circuit))
            alone = free + own.link.latency_us + step.size / own.link.bytes_per_us
            # Among equals, keep a circuit that is set, and then spare an unused link.
            options.append((alone, own.grown(step.circuit) is None, not own.settings, link, free))
        options = sorted(options)[: shares.get(index)]
        links = [option[3] for option in options]
        _, amounts = fill(step.size, [network.links[n] for n in links], [o[4] for o in options])
        for piece in cut(index, step, links, amounts):
            draft.add(piece)

    return _dispatch(graph, place)


def _fair_shares(graph: StepGraph) -> dict[int, int]:
    network, shares = graph.network, {}
    for level in graph.levels:
        circuits = [graph.steps[index].circuit for index in level]
        rivals = Counter(map(network.carriers, set(network.pack(circuits).values())))
        for index, circuit in zip(level, circuits, strict=True):
            carriers = network.carriers(circuit)
            shares[index] = max(1, len(carriers) // max(1, rivals[carriers]))
    return shares


def wrapped(graph: StepGraph) -> list[Piece]:
    """Level by level, fill one link after another to a deadline, cutting steps to fit."""
    draft = _Draft(graph)
    for level in graph.levels:
        by_carriers = defaultdict(list)
        for index in sorted(level, key=lambda index: -graph.steps[index].size):
            by_carriers[graph.network.carriers(graph.steps[index].circuit)].append(index)
        for carriers, indices in by_carriers.items():
            wrap = _Wrap(draft, carriers, indices)
            low, high = wrap.deadlines_us()
            best = wrap.by(high)
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                if (fitted := wrap.by(middle)) is None:
                    low = middle
                else:
                    high, best = middle, fitted
            assert best is not None
            for piece in best:
                draft.add(piece)
    return draft.pieces


class _Wrap:
    def __init__(self, draft: _Draft, carriers: tuple[int, ...], indices: list[int]) -> None:
        self.links, self.carriers = draft.links, carriers
        self.steps = {index: draft.graph.steps[index] for index in indices}
        self.ready_us = {index: draft.ready_us(step) for index, step in self.steps.items()}
        self.changed_us, self.held = {}, []
        for link in carriers:
            queue = draft.queues[link]
            self.changed_us[link] = ready_us(queue.after_change() or queue.lit, draft.ends)
            for index, step in self.steps.items():
                if step.circuit in queue.latest:
                    self.held.append((link, index, draft.free_us(link, step.circuit)))
                    break

    def deadlines_us(self) -> tuple[float, float]:
        """One that cannot be met, and one that can."""
        links = [self.links[link] for link in self.carriers]
        size, begin = sum(step.size for step in self.steps.values()), max(self.ready_us.values())
        overhead = max(link.dark_us + link.latency_us for link in links) * (len(self.steps) + 1)
        low = min(self.ready_us.values()) + size / sum(link.bytes_per_us for link in links)
        high = max(begin, *self.changed_us.values()) + overhead
        return low, high + 1.01 * size / min(link.bytes_per_us for link in links)

    def by(self, deadline_us: float) -> list[Piece] | None:
        left = {index: step.size for index, step in self.steps.items()}
        free_us, pieces = dict(self.changed_us), []

        def pour(link: int, index: int, from_us: float) -> None:
            own, element = self.links[link], self.steps[index].element
            opens_us = max(from_us, self.ready_us[index]) + own.latency_us
            size = min(
                left[index], int((deadline_us - opens_us) * own.bytes_per_us / element) * element
            )
            if size > 0:
                pieces.append(Piece(index, link, size))
                left[index] -= size
                free_us[link] = opens_us + size / own.bytes_per_us + own.dark_us

        for link, index, from_us in self.held:
            pour(link, index, from_us)
        place = 0
        for index in self.steps:
            while left[index]:
                if place == len(self.carriers):
                    return None
                pour(self.carriers[place], index, free_us[self.carriers[place]])
                place += left[index] > 0
        return pieces
