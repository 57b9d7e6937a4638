"""Runs of elements in a rank's buffers, as rows of (buffer, offset, length)."""

from itertools import pairwise
from typing import get_args

import numpy as np

from ...models.base import Ints
from ...models.plans import Buffer, Range
from ..arrays import starts

BUFFERS: tuple[Buffer, ...] = get_args(Buffer)
DATA, INPUT, OUTPUT, SCRATCH = range(4)
NOTHING: Ints = np.empty((0, 3), np.int64)


def rows(buffer: Ints | int, offset: Ints | int, length: Ints | int) -> Ints:
    table = np.empty((max(np.size(offset), np.size(length)), 3), np.int64)
    table[:, 0], table[:, 1], table[:, 2] = buffer, offset, length
    return table


def joined(first: Ints, second: Ints) -> Ints:
    return (
        np.concatenate([first, second])
        if len(first) and len(second)
        else max(first, second, key=len)
    )


def merged(ranges: Ints) -> Ints:
    """The same elements in the same order, in as few ranges as possible."""
    return merged_by(np.zeros(len(ranges), int), ranges, 1)[0]


def merged_by(keys: Ints, ranges: Ints, count: int) -> list[Ints]:
    """The merged ranges under each key from 0 to count-1. The keys must be in order."""
    keys, ranges = keys[ranges[:, 2] > 0], ranges[ranges[:, 2] > 0]
    if not len(keys):
        return [NOTHING] * count
    buffer, offset, length = ranges.T
    apart = (buffer[1:] != buffer[:-1]) | (offset[1:] != offset[:-1] + length[:-1])
    first = np.flatnonzero(np.append(True, apart | (keys[1:] != keys[:-1])))
    runs = rows(buffer[first], offset[first], np.add.reduceat(length, first))
    edges = np.searchsorted(keys[first], np.arange(count + 1)).tolist()
    return [runs[low:high] for low, high in pairwise(edges)]


def cut(ranges: Ints, first: int, count: int) -> Ints:
    """Elements `first` to `first + count` of the run, as far as it has them."""
    if len(ranges) == 1:  # by far the commonest, and many times quicker without numpy
        buffer, offset, length = ranges[0].tolist()
        left = min(length - first, count)
        return np.array([[buffer, offset + first, left]]) if left > 0 else NOTHING
    begins = starts(ranges[:, 2])
    low, high = np.maximum(begins, first), np.minimum(begins + ranges[:, 2], first + count)
    return rows(ranges[:, 0], ranges[:, 1] + low - begins, high - low).compress(high > low, axis=0)


def in_bytes(ranges: Ints, element_bytes: int) -> tuple[Range, ...]:
    return tuple(
        [
            (BUFFERS[buffer], offset * element_bytes, length * element_bytes)
            for buffer, offset, length in ranges.tolist()
        ]
    )
