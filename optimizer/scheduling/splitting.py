"""How many bytes each piece takes, once it is fixed which links carry which steps."""

from collections.abc import Sequence

from ..linear import Program
from .graph import START, Piece, Step, StepGraph, Waits
from .network import Link
from .timetable import Timetable, quickest, timetable

_MOST_SPLITS = 4


def whole_elements(step: Step, shares: Sequence[float]) -> list[int]:
    """Sizes in proportion to the shares, which add up to the step and split no element."""
    if len(shares) == 1:
        return [step.size]
    elements, total = step.size // step.element, sum(shares)
    exact = [share / total * elements for share in shares]
    counts = [int(value) for value in exact]
    by_remainder = sorted(range(len(exact)), key=lambda index: counts[index] - exact[index])
    for index in by_remainder[: max(0, elements - sum(counts))]:
        counts[index] += 1
    counts[counts.index(max(counts))] -= sum(counts) - elements
    return [count * step.element for count in counts]


def fill(size: float, links: Sequence[Link], free_us: Sequence[float]) -> tuple[float, list[float]]:
    """Pour bytes into links like water. Returns when they all end, and each link's bytes."""
    opens = [free + link.latency_us for link, free in zip(links, free_us, strict=True)]
    rate, weighted, level = 0.0, float(size), float("inf")
    for index in sorted(range(len(links)), key=opens.__getitem__):
        if opens[index] >= level:
            break
        rate += links[index].bytes_per_us
        weighted += links[index].bytes_per_us * opens[index]
        level = weighted / rate
    shares = [
        max(0.0, level - at) * link.bytes_per_us for link, at in zip(links, opens, strict=True)
    ]
    if not any(shares):  # too few bytes to show beside the times
        shares[opens.index(min(opens))] = size
    return level, shares


def cut(index: int, step: Step, links: Sequence[int], shares: Sequence[float]) -> list[Piece]:
    sizes = whole_elements(step, shares)
    return [Piece(index, link, size) for link, size in zip(links, sizes, strict=True) if size]


def best_split(table: Timetable) -> Timetable:
    """The same pieces in the same order with the best sizes, less those that end up empty."""
    for _ in range(_MOST_SPLITS):  # each piece that goes saves its latency, which may empty another
        if len(table.pieces) == len(table.graph.steps):
            break
        better = _resized(table)
        if len(better.pieces) == len(table.pieces) or better.time_us > table.time_us:
            return quickest(better, table)
        table = better
    return table


def _resized(table: Timetable) -> Timetable:
    graph, pieces, links = table.graph, table.pieces, table.graph.network.links
    program = Program()
    pieces_of = _pieces_of(graph, pieces)
    # A piece is its end and, if its step has others, the time that its bytes take.
    ends = [program.variable() for _ in pieces]
    step_ends = [program.variable() if len(own) > 1 else ends[own[0]] for own in pieces_of]
    sending: dict[int, int] = {}

    def follow(terms: list[tuple[int, float]], lead: float, waits: Waits, of: list[int]) -> None:
        for before, delay in waits:
            program.row(terms if before == START else [*terms, (of[before], -1.0)], lead + delay)

    readies: dict[Waits, int] = {}
    for step, own, step_end in zip(graph.steps, pieces_of, step_ends, strict=True):
        if step.waits not in readies and len(step.waits) > 1:
            readies[step.waits] = program.variable()
            follow([(readies[step.waits], 1.0)], 0.0, step.waits, step_ends)
        for index in own:
            link = links[pieces[index].link]
            start, lead = [(ends[index], 1.0)], link.latency_us
            if len(own) == 1:
                lead += step.size / link.bytes_per_us
            else:
                sending[index] = program.variable()
                start.append((sending[index], -1.0))
                program.row([(step_end, 1.0), (ends[index], -1.0)], 0.0)
            if len(step.waits) > 1:
                program.row([*start, (readies[step.waits], -1.0)], lead)
            else:
                follow(start, lead, step.waits or ((START, 0.0),), step_ends)
            follow(start, lead, table.follows[index], ends)
        if len(own) > 1:
            rates = [links[pieces[index].link].bytes_per_us for index in own]
            terms = [
                (sending[index], rate / rates[0]) for index, rate in zip(own, rates, strict=True)
            ]
            program.row(terms, step.size / rates[0], step.size / rates[0])
    finish = [(program.variable(cost=1.0), 1.0)]
    follow(finish, 0.0, graph.finish, step_ends)
    for waits in table.restored.values():
        follow(finish, 0.0, waits, ends)

    values = program.solve(settings="use_dual_simplex: true").values
    if values is None:
        return table
    shares = [
        values[sending[index]] * links[piece.link].bytes_per_us if index in sending else 1.0
        for index, piece in enumerate(pieces)
    ]
    return with_shares(graph, pieces, shares)


def with_shares(graph: StepGraph, pieces: list[Piece], shares: Sequence[float]) -> Timetable:
    """The pieces resized, so that each takes its share of its step."""
    sizes = [0] * len(pieces)
    for step, own in zip(graph.steps, _pieces_of(graph, pieces), strict=True):
        whole = whole_elements(step, [max(shares[index], 1e-12) for index in own])
        for index, size in zip(own, whole, strict=True):
            sizes[index] = size
    resized = [piece._replace(size=size) for piece, size in zip(pieces, sizes, strict=True) if size]
    return timetable(graph, resized)


def _pieces_of(graph: StepGraph, pieces: list[Piece]) -> list[list[int]]:
    pieces_of: list[list[int]] = [[] for _ in graph.steps]
    for index, piece in enumerate(pieces):
        pieces_of[piece.step].append(index)
    return pieces_of
