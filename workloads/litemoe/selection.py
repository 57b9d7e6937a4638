"""Selective loading: which absent experts the tokens of a layer can do without."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ...models.base import Bools, Floats, Ints


class Routing(NamedTuple):
    """One layer's [token, choice] arrays. Shares add up to 1, and 0 marks an unused choice."""

    experts: Ints
    shares: Floats


class Selection(NamedTuple):
    routing: Routing
    essential: Bools  # by expert: some token could not do without it, were it absent
    lost: list[float]  # by token that gave anything up


def select(
    routing: Routing, resident: Bools, tolerances: Floats, every_share: Floats | None = None
) -> Selection:
    """Leave out absent experts, the lightest first, while no token loses more than its tolerance.

    With `every_share`, the [token, expert] scores on the scale of the shares, a token takes its
    best resident runner-up in place of each, and loses only the difference. A token always keeps
    its heaviest expert.
    """
    experts, shares = routing
    spare_experts, spare_shares = _runners_up(routing, resident, every_share)
    allowed = tolerances[:, None]
    fixed = (shares - spare_shares[:, :1] > allowed) | (allowed == 0)
    fixed |= shares == shares.max(axis=1, keepdims=True)
    chosen = shares > 0
    essential = np.zeros(len(resident), bool)
    essential[experts[fixed & chosen]] = True
    tokens, choices = np.nonzero(chosen & ~(resident | essential)[experts])
    if not len(tokens):
        return Selection(routing, essential, [])

    users: dict[int, list[tuple[int, int, float]]] = defaultdict(list)
    for token, choice in zip(tokens.tolist(), choices.tolist(), strict=True):
        users[experts.item(token, choice)].append((token, choice, shares.item(token, choice)))
    experts, shares = experts.copy(), shares.copy()
    lost: dict[int, float] = {}
    spent = [0] * len(experts)
    for uses in sorted(users.values(), key=lambda uses: sum(share for _, _, share in uses)):
        after: dict[int, float] = {}
        for token, _, share in uses:
            before = after.get(token, lost.get(token, 0.0))
            after[token] = before + max(0.0, share - spare_shares.item(token, spent[token]))
        if all(loss <= tolerances.item(token) for token, loss in after.items()):
            lost |= after
            for token, choice, _ in uses:
                experts[token, choice] = spare_experts[token, spent[token]]
                shares[token, choice] = spare_shares[token, spent[token]]
                spent[token] += 1
    return Selection(Routing(experts, shares), essential, list(lost.values()))


def _runners_up(routing: Routing, resident: Bools, every_share: Floats | None) -> Routing:
    """Each token's best resident experts among those that it did not choose, the best first."""
    if every_share is None:
        return Routing(routing.experts, np.zeros_like(routing.shares))
    spare = every_share * resident
    np.put_along_axis(spare, routing.experts, 0, axis=1)
    best = np.argsort(-spare, axis=1, kind="stable")[:, : routing.experts.shape[1]]
    return Routing(best, np.take_along_axis(spare, best, axis=1))
