"""The default path: a short, fixed amount of work that schedules any step graph."""

from .beam import search_chain
from .graph import StepGraph
from .improve import improve
from .one_shot import one_shot
from .splitting import best_split
from .timetable import Timetable, quickest, timetable
from .wide import listed, wrapped

_BEAM_WORK = 1_400_000  # states × subsets × links, over all steps
_WIDEST_BEAM = 128
_FINALIST_WORK = 1_500  # schedules × steps × links, split exactly
_SEARCH_WORK = 1_000  # tries × pieces
LARGEST_SPLIT = 2_000  # pieces; the split's LP grows faster than they do


def schedule(graph: StepGraph, target_us: float, effort: float = 1.0) -> Timetable:
    """Stops early at the target."""
    if not graph.steps:
        return timetable(graph, [])
    best = None
    if fixed := one_shot(graph):
        best = timetable(graph, fixed.pieces())
        if best.time_us <= target_us:
            return best
    drafts = _wide_drafts(graph) if graph.delays_us is None else _chain_drafts(graph, effort)
    spent = 0
    for table in drafts:
        best = quickest(best, split_if_small(table))
        if (
            best.time_us <= target_us
            or (spent := spent + len(table.pieces)) > effort * LARGEST_SPLIT
        ):
            break
    assert best is not None
    return best


def split_if_small(table: Timetable) -> Timetable:
    return table if len(table.pieces) > LARGEST_SPLIT else best_split(table)


def polish(table: Timetable, target_us: float) -> Timetable:
    """The beam leaves local search little to find in a chain."""
    tries = (table.graph.delays_us is None) * _SEARCH_WORK // (10 + len(table.pieces))
    return improve(table, target_us, tries) if tries >= 5 else table


def _chain_drafts(graph: StepGraph, effort: float) -> list[Timetable]:
    links, last = len(graph.network.links), len(graph.steps) - 1
    width = _BEAM_WORK // (len(graph.steps) * links * min(links + 1, 16) ** 2)
    width = int(effort * min(max(width, 8), _WIDEST_BEAM))
    keep = max(1, min(int(effort * _FINALIST_WORK / len(graph.steps) / links), int(effort * 20)))
    found = search_chain(graph, width, keep)
    # Backwards, the search makes other mistakes. A chain that reads the same both ways is done.
    if graph.start == "preset" and not _is_palindrome(graph):
        found += [
            (estimate, [piece._replace(step=last - piece.step) for piece in reversed(pieces)])
            for estimate, pieces in search_chain(graph.reversed(), width, keep)
        ]
    if graph.start == "repeat":
        found += search_chain(StepGraph(graph.network, graph.steps, graph.finish, "cold"), width, 1)
    return [timetable(graph, pieces) for _, pieces in sorted(found, key=lambda pair: pair[0])]


def _is_palindrome(graph: StepGraph) -> bool:
    def shape(chain: StepGraph) -> object:
        names: dict[int, int] = {}
        steps = [(names.setdefault(s.circuit, len(names)), s.size) for s in chain.steps]
        return steps, chain.delays_us

    return shape(graph) == shape(graph.reversed())


def _wide_drafts(graph: StepGraph) -> list[Timetable]:
    drafts = [listed(graph, generous=False), wrapped(graph)]
    if len(graph.steps) * len(graph.network.links) <= LARGEST_SPLIT:
        drafts.append(listed(graph, generous=True))
    distinct = dict.fromkeys(map(tuple, drafts))
    return sorted((timetable(graph, list(p)) for p in distinct), key=lambda table: table.time_us)
