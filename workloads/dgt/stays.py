"""A stay is a run of one vertex's GRU steps on one part. Its state is handed over when it ends."""

from typing import NamedTuple

import numpy as np

from ...models.base import Ints
from .timeline import NONE, Timeline


class Stays(NamedTuple):
    """In order of vertex and then time. `of` gives each appearance's stay."""

    of: Ints
    parts: Ints
    steps: Ints
    moves_before: Ints
    moves_after: Ints

    @property
    def rounds(self) -> int:
        """Handovers that must follow one another."""
        return int(self.moves_after.max())


def find_stays(timeline: Timeline, keepers: Ints) -> Stays:
    order = timeline.by_vertex
    begins = (timeline.previous[order] == NONE) | (np.diff(keepers[order], prepend=NONE) != 0)
    of = np.empty_like(order)
    of[order] = np.cumsum(begins) - 1
    vertices = timeline.vertices[order[begins]]
    each = np.arange(len(vertices))
    before = each - np.searchsorted(vertices, vertices)
    after = np.searchsorted(vertices, vertices, side="right") - 1 - each
    return Stays(of, keepers[order[begins]], np.bincount(of), before, after)


def levelled_phases(stays: Stays) -> Ints:
    """When each stay runs: 2r is before handover r, and 2r + 1 is during it.

    Parts wait for each other, so in a phase each takes the same number of steps: an even share,
    or more if some part has stays that cannot be put off. Those with most moves to come go first.
    """
    count = 2 * stays.rounds + 1
    share = np.bincount(stays.parts, stays.steps).max() / count
    latest = count - 1 - 2 * stays.moves_after
    earliest = np.where(stays.moves_before == 0, 0, count)
    left = np.lexsort((latest, stays.parts))
    phases = np.full(len(left), NONE)
    for phase in range(count):
        ready = left[earliest[left] <= phase]
        parts, steps = stays.parts[ready], stays.steps[ready]
        ends = np.cumsum(steps)
        ends -= (ends - steps)[np.searchsorted(parts, parts)]  # each part counts from 0
        taken = ready[ends <= ends[latest[ready] == phase].max(initial=share)]
        phases[taken] = phase
        # Their states leave in the next handover to begin, and can be used once it has ended.
        earliest[taken[stays.moves_after[taken] > 0] + 1] = phase + 2 + phase % 2
        left = left[phases[left] == NONE]
    return phases


def with_fewer_moves(timeline: Timeline, keepers: Ints, rounds: int) -> Ints:
    """Each vertex that moves more often than `rounds` gives up its shortest stays."""
    while (stays := find_stays(timeline, keepers)).rounds > rounds:
        restless = np.flatnonzero(stays.moves_before + stays.moves_after > rounds)
        restless = restless[np.argsort(stays.steps[restless], kind="stable")]
        first_stays = restless - stays.moves_before[restless]
        shortest = restless[np.unique(first_stays, return_index=True)[1]]
        joined = np.where(stays.moves_before[shortest] > 0, shortest - 1, shortest + 1)
        stays.parts[shortest] = stays.parts[joined]
        keepers = stays.parts[stays.of]
    return keepers
