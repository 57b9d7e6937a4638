"""Runs of elements in a rank's buffers, as rows of (buffer, offset, length)."""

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


def merged(ranges: Ints) -> Ints:
    """The same elements in the same order, in as few ranges as possible."""
    ranges = ranges[ranges[:, 2] > 0]
    if len(ranges) < 2:
        return ranges
    buffer, offset, length = ranges.T
    apart = (buffer[1:] != buffer[:-1]) | (offset[1:] != offset[:-1] + length[:-1])
    first = np.flatnonzero(np.append(True, apart))
    return rows(buffer[first], offset[first], np.add.reduceat(length, first))


def cut(ranges: Ints, first: int, count: int) -> Ints:
    """Elements `first` to `first + count` of the run, as far as it has them."""
    begins = starts(ranges[:, 2])
    low, high = np.maximum(begins, first), np.minimum(begins + ranges[:, 2], first + count)
    return rows(ranges[:, 0], ranges[:, 1] + low - begins, high - low).compress(high > low, axis=0)


def in_bytes(ranges: Ints, element_bytes: int) -> tuple[Range, ...]:
    names = [BUFFERS[buffer] for buffer in ranges[:, 0].tolist()]
    offsets, lengths = (ranges[:, 1:] * element_bytes).T.tolist()
    return tuple(zip(names, offsets, lengths, strict=True))
