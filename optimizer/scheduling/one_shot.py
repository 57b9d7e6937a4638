"""The one-shot baseline: each switch holds one circuit for good."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import NamedTuple

from .graph import Piece, StepGraph, ready_us
from .splitting import cut, fill
from .timetable import timetable

_LARGEST_TIMED_SEARCH = 2_000  # steps times settings; past it, settings are judged one by one


class OneShot(NamedTuple):
    time_us: float
    pieces: Callable[[], list[Piece]]


def one_shot(graph: StepGraph) -> OneShot | None:
    """None if the switches are too few for the circuits."""
    network, links = graph.network, graph.network.links
    optical = [index for index, link in enumerate(links) if not link.local]
    kinds = Counter((step.circuit, step.size, step.element) for step in graph.steps)
    circuits = list(dict.fromkeys(circuit for circuit, _, _ in kinds))
    outside = [c for c in circuits if not links[network.carriers(c)[-1]].local]
    if sum(network.is_full[circuit] for circuit in outside) > len(optical):
        return None
    setting_of = network.pack(outside) | network.pack(c for c in circuits if c not in set(outside))
    needed = list(dict.fromkeys(setting_of[circuit] for circuit in outside))
    settings = list(dict.fromkeys(setting_of.values()))
    held = _cover(graph, needed)
    if held is None:
        return None

    def holders(holding: dict[int, int], setting: int) -> tuple[int, ...]:
        return tuple(
            n for n in network.carriers(setting) if links[n].local or holding.get(n) == setting
        )

    @cache
    def split(kind: tuple[int, int, int], own: tuple[int, ...]) -> tuple[float, list[Piece]]:
        step = graph.steps[0]._replace(size=kind[1], element=kind[2])
        pieces = cut(0, step, own, fill(step.size, [links[n] for n in own], [0.0] * len(own))[1])
        return max(
            links[p.link].latency_us + p.size / links[p.link].bytes_per_us for p in pieces
        ), pieces

    @cache
    def busy_us(setting: int, own: tuple[int, ...]) -> float:
        if not own:
            return float("inf")
        mine = [(kind, count) for kind, count in kinds.items() if setting_of[kind[0]] == setting]
        return sum(count * split(kind, own)[0] for kind, count in mine)

    def splits(holding: dict[int, int]) -> list[tuple[float, list[Piece]]]:
        own = {setting: holders(holding, setting) for setting in settings}
        return [split(step[:3], own[setting_of[step.circuit]]) for step in graph.steps]

    def pieces_of(holding: dict[int, int]) -> list[Piece]:
        cuts = splits(holding)
        order = [index for level in graph.levels for index in level]
        return [Piece(index, piece.link, piece.size) for index in order for piece in cuts[index][1]]

    def serial_us(holding: dict[int, int]) -> float:
        return sum(busy_us(setting, holders(holding, setting)) for setting in settings)

    def timed_us(holding: dict[int, int]) -> float:
        if graph.delays_us is None or graph.start == "cold":
            return timetable(graph, pieces_of(holding)).time_us
        ends = [0.0] * (len(graph.steps) + 1)
        for index, (took_us, _) in enumerate(splits(holding)):
            ends[index] = ready_us(graph.steps[index].waits, ends) + took_us
        return ready_us(graph.finish, ends)

    # Each further link helps a setting less than the one before, so for equal links this is best.
    for link in sorted(set(optical) - set(held), key=lambda n: -links[n].bytes_per_us):
        gains = {}
        for setting in settings:
            if link in network.carriers(setting):
                own = holders(held, setting)
                gains[setting] = busy_us(setting, own) - busy_us(setting, (*own, link))
        if gains:
            held[link] = max(gains, key=gains.__getitem__)
    if len({links[link].kind for link in optical}) > 1:
        held = _climb(graph, held, settings, serial_us)
    if graph.delays_us is None and len(graph.steps) * len(settings) ** 2 <= _LARGEST_TIMED_SEARCH:
        held = _climb(
            graph, held, settings, lambda h: timed_us(h) if serial_us(h) < 1e300 else 1e300
        )
    return OneShot(timed_us(held), lambda: pieces_of(held))


def _cover(graph: StepGraph, settings: list[int]) -> dict[int, int] | None:
    """A link for each setting, by augmenting paths."""
    held: dict[int, int] = {}

    def place(setting: int, tried: set[int]) -> bool:
        for link in sorted(graph.network.carriers(setting), key=held.__contains__):
            if link not in tried:
                tried.add(link)
                if link not in held or place(held[link], tried):
                    held[link] = setting
                    return True
        return False

    return held if all(place(setting, set()) for setting in settings) else None


def _climb(
    graph: StepGraph,
    held: dict[int, int],
    settings: list[int],
    cost: Callable[[dict[int, int]], float],
) -> dict[int, int]:
    """Change one link's setting, or swap two links', while that helps."""
    network, best = graph.network, cost(held)
    while True:
        alike = {(network.links[link].kind, setting): link for link, setting in held.items()}
        changes = [{link: setting} for link in alike.values() for setting in settings]
        changes += [
            {a: held[b], b: held[a]}
            for a, b in combinations(alike.values(), 2)
            if network.links[a].kind != network.links[b].kind
        ]
        for change in changes:
            fits = all(link in network.carriers(setting) for link, setting in change.items())
            if fits and (tried := cost(held | change)) < best * (1 - 1e-9):
                held, best = held | change, tried
                break
        else:
            return held
