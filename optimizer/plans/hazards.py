"""Which operations of a rank must wait for which, from the memory that they touch."""

import numpy as np

from ...models.base import Ints
from ..arrays import distinct, ramps


def waits(reads: list[Ints], writes: list[Ints]) -> list[list[int]]:
    """For each operation, the earlier ones that write what it touches or read what it writes."""
    count = len(reads)
    after: list[list[int]] = [[] for _ in range(count)]
    touched = [ranges for both in zip(reads, writes, strict=True) for ranges in both]
    if not any(map(len, touched)):
        return after
    access = np.repeat(np.arange(2 * count), [len(ranges) for ranges in touched])
    buffer, offset, length = np.concatenate(touched).T
    low = (buffer << 60) + offset
    edges, places = np.unique(np.concatenate([low, low + length]), return_inverse=True)
    first, spans = places[: len(low)], places[len(low) :] - places[: len(low)]

    # One entry for each access to each stretch between two edges, by stretch and then in order.
    entries = np.sort((np.repeat(first, spans) + ramps(spans)) * 2 * count + access.repeat(spans))
    stretch, access = np.divmod(entries, 2 * count)
    operation, is_write = access // 2, access % 2 == 1
    own = np.arange(len(entries))
    last_write = np.append(-1, np.maximum.accumulate(np.where(is_write, own, -1))[:-1])
    next_write = np.minimum.accumulate(np.where(is_write, own, len(own))[::-1])[::-1]
    stretch = np.append(stretch, len(edges))
    follows = stretch[last_write] == stretch[:-1]
    precedes = (stretch[next_write] == stretch[:-1]) & ~is_write
    later = np.concatenate([operation[follows], operation[next_write[precedes]]])
    earlier = np.concatenate([operation[last_write[follows]], operation[precedes]])
    for pair in distinct((later * count + earlier)[later != earlier]).tolist():
        after[pair // count].append(pair % count)
    return after
