"""Small numpy idioms."""

import numpy as np

from ..models.base import Ints


def starts(lengths: Ints) -> Ints:
    """Where each run begins, if they are laid end to end."""
    return np.asarray(np.cumsum(lengths) - lengths)


def ramps(counts: Ints) -> Ints:
    """0..count-1 for each count, joined: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.asarray(np.arange(counts.sum()) - np.repeat(starts(counts), counts))


def sums_by(keys: Ints, values: Ints, length: int) -> Ints:
    """The exact integer sum of the values under each key."""
    totals = np.zeros(length, np.int64)
    np.add.at(totals, keys, values.astype(np.int64, copy=False))
    return totals


def indices_by(keys: Ints, length: int) -> list[Ints]:
    """For each key from 0 to length-1, where it occurs, in order. Negative keys are left out."""
    order = np.argsort(keys, kind="stable")
    edges = np.searchsorted(keys[order], np.arange(length + 1)).tolist()
    return [order[edges[key] : edges[key + 1]] for key in range(length)]


def inverted(peers: Ints) -> Ints:
    """For each row of peers, who sends to each position, or -1."""
    senders = np.full((*peers.shape[:-1], peers.shape[-1] + 1), -1, peers.dtype)
    np.put_along_axis(senders, peers, np.arange(peers.shape[-1], dtype=peers.dtype), axis=-1)
    return senders[..., :-1]


def distinct(values: Ints) -> Ints:
    """In order. On large arrays of indices, sorting is many times quicker than `np.unique`."""
    ordered = np.sort(values, axis=None)
    return ordered.compress(np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)])
