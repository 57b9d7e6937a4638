"""Circuits that serve the most weight."""

import numpy as np

from ...models.base import Floats, Ints
from ...models.circuit import IDLE
from .task import Slot


def heaviest_matching(weights: Floats) -> Ints:
    """The column of each row."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and only matrices need it

    columns: Ints = linear_sum_assignment(weights, maximize=True)[1]
    return columns


def heaviest_circuit(weights: Floats, slot: Slot) -> Ints:
    own = np.arange(len(weights))
    allowed = (slot.part[:, None] == slot.part) & (slot.part >= 0) & (own[:, None] != own)
    if not slot.duplex:
        peers = heaviest_matching(np.where(allowed, weights + 1e-9 * weights.max(), 0.0))
        return np.where(allowed[own, peers], peers, IDLE)
    peers, both = np.full(len(own), IDLE), np.where(allowed, weights + weights.T, -1.0)
    while both.max() >= 0:  # pair off those who are each other's best
        best = both.argmax(axis=1)
        paired = own[(best[best] == own) & (both[own, best] >= 0)]
        peers[paired] = best[paired]
        both[paired], both[:, paired] = -1, -1
    return peers
