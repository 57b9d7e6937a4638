"""Give each item to a part that suits it, within the parts' room."""

import math

import numpy as np

from ...models.base import Floats, Ints


def even_shares(total: int, parts: int) -> Ints:
    """Counts that sum to `total` and differ by at most one."""
    return total // parts + (np.arange(parts) < total % parts)


def assign(
    scores: Floats, room: Ints | Floats, sizes: Floats | None = None, rounds: int = 12
) -> Ints:
    """A part for each row of `scores` [item, part], with a high total and no part over its room.

    An auction: an overfull part raises its price until its least keen items leave. After
    `rounds`, parts that overflow close instead, which ends it. Items that have `sizes` are scored
    by the unit, and if they will not pack, the last part to close stays overfull.
    """
    parts = len(room)
    prices, closed = np.zeros(parts, scores.dtype), np.zeros(parts, bool)
    chosen: Ints = scores.argmax(axis=1)
    for turn in range((rounds + 1) * parts - 1):
        excess = np.bincount(chosen, sizes, parts) - room
        excess[closed] = 0
        part = int(excess.argmax())
        if excess[part] <= 0:
            break
        closed[part] = turn >= rounds * parts
        members = (chosen == part).nonzero()[0]
        offers = scores.take(members, axis=0) - prices
        staying = offers[:, part].copy()
        offers[:, part] = -np.inf
        if closed[part]:  # none closes before the rounds are over
            offers[:, closed] = -np.inf
        elsewhere = offers.argmax(axis=1)
        keenness = staying - offers[np.arange(len(members)), elsewhere]
        order = keenness.argsort()
        if sizes is None:
            leaving = order[: math.ceil(excess[part])]
        else:
            leaving = order[: sizes[members[order]].cumsum().searchsorted(excess[part]) + 1]
        prices[part] += keenness[leaving].max(initial=0)
        chosen[members[leaving]] = elsewhere[leaving]
    return chosen
