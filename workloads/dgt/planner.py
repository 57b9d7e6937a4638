"""Search for placements, and choose among them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...models.base import Ints
from ...models.fabric import Fabric
from ...models.storage import AnyPath
from ..graphs.archive import save_arrays
from ..graphs.cluster import fabric_for
from ..graphs.edges import Edges
from .nets import place, stars
from .peers import peers
from .pipeline import computing_us, iteration_us
from .routes import COST, Placement
from .stays import with_fewer_moves
from .timeline import Settings, Timeline, cut_into_snapshots

_QUICK_WINDOW_COUNTS = (1, 2, 4)
_NEARLY = 0.01  # the share of bytes that fewer rounds may cost


@dataclass(frozen=True)
class Plan:
    placement: Placement
    peers: dict[str, Placement]
    candidates: list[Placement]

    def save(self, path: AnyPath) -> None:
        placement, timeline = self.placement, self.placement.timeline
        save_arrays(
            path,
            timeline.ids,
            vertices=timeline.vertices,
            snapshots=timeline.snapshots,
            gcn_parts=placement.owners,
            gru_parts=placement.keepers,
            gru_phases=placement.phases,
            windows=placement.windows,
        )


def plan(edges: Edges, settings: Settings, fabric: Fabric | None = None) -> Plan:
    """The peers are among the candidates, so the plan never loses to one on its objective."""
    fabric = fabric_for(settings.parts, fabric)
    timeline = cut_into_snapshots(edges, settings)
    usual = peers(timeline)
    summing = [replace(peer, partial_sums=True) for peer in usual.values()]
    candidates = [*summing, *_searched(timeline, summing), *usual.values()]
    if settings.objective == "time":
        candidates += few_windows(timeline)
        return Plan(quickest(candidates, fabric), usual, candidates)
    return Plan(_leanest(candidates, list(usual.values())), usual, candidates)


def few_windows(timeline: Timeline) -> list[Placement]:
    """These cost bytes, but n windows need only n - 1 handovers."""
    return [_in_windows(timeline, count) for count in _QUICK_WINDOW_COUNTS]


def quickest(candidates: list[Placement], fabric: Fabric) -> Placement:
    least_excess = min(each.excess for each in candidates)
    balanced = [each for each in candidates if each.excess == least_excess]
    best, best_us = balanced[0], math.inf
    for candidate in sorted(balanced, key=lambda each: (computing_us(each), each.bytes)):
        if computing_us(candidate) >= best_us:  # scheduling is slow, and could not help
            break
        if (time_us := iteration_us(candidate, fabric)) < best_us:
            best, best_us = candidate, time_us
    return best


def _leanest(candidates: list[Placement], usual: list[Placement]) -> Placement:
    """Of those with nearly the fewest bytes, the one with the fewest exchanges in a row."""
    excess, least = min(map(COST, candidates))
    most = min((excess, least * (1 + _NEARLY)), *map(COST, usual))
    near = [each for each in candidates if COST(each) <= most]
    return min(near, key=lambda each: (each.stays.rounds + each.shuffles, each.bytes))


def _searched(timeline: Timeline, summing: list[Placement]) -> list[Placement]:
    """With every appearance free, the partitioner itself decides where a vertex moves.

    Alone, it may miss that time is the dimension to cut along, so it also starts from windows.
    """
    free = np.arange(len(timeline))
    windowed = _in_windows(timeline, max(2, timeline.settings.parts // 2))
    found = [_placed(timeline, free), windowed, _placed(timeline, free, windowed)]
    leader = min(found + [each for each in summing if not each.shuffles], key=COST)
    found.append(_placed(timeline, free, leader))
    leader = min(leader, found[-1], key=COST)
    # Moving whole stays adds no round, and mends what dropping the shortest ones has upset.
    calmer = _with_fewer_rounds(leader)
    return [*found, _placed(timeline, calmer.stays.of, calmer)]


def _with_fewer_rounds(placement: Placement) -> Placement:
    """The last handovers are for a few restless vertices, yet every part waits for them."""
    timeline, calmer = placement.timeline, placement
    while (rounds := calmer.stays.rounds) > 0:
        owners = with_fewer_moves(timeline, calmer.owners, rounds - 1)
        trial = Placement(timeline, owners, owners, partial_sums=True)
        if trial.bytes > placement.bytes * (1 + _NEARLY):
            break
        calmer = trial
    return calmer


def _in_windows(timeline: Timeline, count: int) -> Placement:
    """Each vertex stays on one part within each of `count` windows of about equal load."""
    bounds = timeline.load_bounds
    ideal = np.linspace(0, bounds[-1], count, endpoint=False)
    firsts = np.abs(bounds[:-1] - ideal[:, None]).argmin(axis=1)
    window = np.searchsorted(firsts, timeline.snapshots, side="right")
    return _placed(timeline, window * len(timeline.ids) + timeline.vertices)


def _placed(timeline: Timeline, groups: Ints, start: Placement | None = None) -> Placement:
    owners = place(timeline, groups, stars(timeline, start), 2, start.owners if start else None)
    return Placement(timeline, owners, owners, partial_sums=True)
