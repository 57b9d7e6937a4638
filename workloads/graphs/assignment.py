"""Give each item to a part that suits it, within the parts' room."""

import numpy as np

from ...models.base import Floats, Ints

_PRICE_ROUNDS = 12


def even_shares(total: int, parts: int) -> Ints:
    """Counts that sum to `total` and differ by at most one."""
    return total // parts + (np.arange(parts) < total % parts)


def assign(scores: Floats, room: Ints | Floats, sizes: Floats | None = None) -> Ints:
    """A part for each row of `scores` [item, part], with a high total and no part over its room.

    An auction: an overfull part raises its price until its least keen items leave. After some
    rounds, parts that overflow close instead, which ends it. Items that have `sizes` are scored
    by the unit, and if they will not pack, the last part to close stays overfull.
    """
    parts = len(room)
    prices, closed = np.zeros(parts, scores.dtype), np.zeros(parts, bool)
    chosen: Ints = scores.argmax(axis=1)
    for turn in range((_PRICE_ROUNDS + 1) * parts - 1):
        excess = np.bincount(chosen, sizes, parts) - room
        part = int(np.where(closed, 0, excess).argmax())
        if excess[part] <= 0 or closed[part]:
            break
        closed[part] = turn >= _PRICE_ROUNDS * parts
        members = np.flatnonzero(chosen == part)
        offers = scores[members] - prices
        staying = offers[:, part].copy()
        offers[:, part] = offers[:, closed] = -np.inf
        elsewhere = offers.argmax(axis=1)
        keenness = staying - offers[np.arange(len(members)), elsewhere]
        order = np.argsort(keenness)
        freed = np.arange(len(order)) + 1 if sizes is None else np.cumsum(sizes[members[order]])
        leaving = order[: np.searchsorted(freed, excess[part]) + 1]
        prices[part] += keenness[leaving].max(initial=0)
        chosen[members[leaving]] = elsewhere[leaving]
    return chosen
