"""Choose an option for every collective of a job, and the links that each runs on, together."""

from collections.abc import Iterator

from ..joining import Outcome, first_steps, joined
from ..lowering import Fragment
from ..menu import Menu
from ..options import Setup
from ..scheduling.bounds import graph_bound_us
from ..scheduling.graph import Piece
from ..scheduling.scheduler import polish, schedule, split_if_small
from ..scheduling.timetable import timetable
from ..scheduling.wide import interleaved
from .sequence import Choice, Sequencer
from .variants import Variants

# Steps × links scheduled as one graph. Designed algorithms bring a good schedule, and gain little.
_MOST_AT_ONCE, _MOST_DESIGNED_AT_ONCE = 40_000, 1_200
_MOST_PIECES_TIMED = 300_000
_SCALING_COST = 300  # of fitting an option to another size, in pieces timed


def outcomes(setup: Setup, menus: list[Menu]) -> Iterator[Outcome]:
    """Ways to run the job, of which the quickest is wanted."""
    job = setup.job
    if len(menus) == 1 and job.start == "preset":
        option = menus[0].options[0]
        graph = joined(job, setup.network, [option.fragment])
        yield Outcome([option.fragment], timetable(graph, option.table.pieces))
        return
    timed, best = 0, None
    overlaps = any(own.after not in (None, (n - 1,)) for n, own in enumerate(job.collectives) if n)
    scaled = sum(menu.like is not menu for menu in menus)
    leaders = [menu.like for menu in menus]
    for choices in Sequencer(setup, Variants(setup, leaders), leaders).best():
        outcome = _outcome(
            setup, [c._replace(option=menus[c.collective].own(c.option)) for c in choices]
        )
        tried = [best or outcome, outcome]
        if overlaps:
            graph = outcome.table.graph
            tried.append(
                Outcome(
                    outcome.fragments, timetable(graph, interleaved(graph, outcome.table.pieces))
                )
            )
        best = min(tried, key=lambda own: own.time_us)
        if (
            timed := timed + (2 + 4 * overlaps) * len(outcome.table.pieces) + _SCALING_COST * scaled
        ) > _MOST_PIECES_TIMED:
            break
    assert best is not None
    yield best
    target_us = setup.target_us(graph_bound_us(best.table.graph))
    if best.time_us > target_us:
        yield Outcome(best.fragments, polish(split_if_small(best.table), target_us))
    for fragments in _unpinned(menus, best.fragments, len(setup.network.links) / setup.effort):
        graph = joined(job, setup.network, fragments)
        if (target_us := setup.target_us(graph_bound_us(graph))) < best.time_us:
            table = polish(schedule(graph, target_us, effort=setup.effort), target_us)
            yield Outcome(fragments, table)


def _outcome(setup: Setup, choices: list[Choice]) -> Outcome:
    fragments = [
        choice.option.fragment for choice in sorted(choices, key=lambda own: own.collective)
    ]
    firsts = first_steps(fragments)
    pieces = [
        Piece(firsts[choice.collective] + step, choice.links[link], size, reconfigures)
        for choice in choices
        for step, link, size, reconfigures in choice.option.table.pieces
    ]
    return Outcome(fragments, timetable(joined(setup.job, setup.network, fragments), pieces))


def _unpinned(menus: list[Menu], chosen: list[Fragment], cost: float) -> Iterator[list[Fragment]]:
    """Step graphs small enough for the scheduler to take whole: the chosen, and textbook ones."""
    picks = [chosen]
    is_designed = len(menus) > 1 and any(menu.is_free for menu in menus)
    most = _MOST_DESIGNED_AT_ONCE if is_designed else _MOST_AT_ONCE
    if all(menu.textbooks for menu in menus):
        picks += [
            [menu.textbooks[min(n, len(menu.textbooks) - 1)] for menu in menus]
            for n in range(max(len(menu.textbooks) for menu in menus))
        ]
    for pick in dict.fromkeys(map(tuple, picks)):
        if 0 < sum(len(fragment.steps) for fragment in pick) * cost <= most:
            yield list(pick)
