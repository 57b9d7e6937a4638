"""Neighbour sampling, as GraphSAGE does it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ...models.base import Ints

MOST_TOGETHER = 64  # the bits in a word


@dataclass(frozen=True)
class Block:
    """One hop's edges, as positions in `Sample.vertices`; its targets are the first `width`."""

    sources: Ints
    targets: Ints
    width: int


@dataclass(frozen=True)
class Sample:
    """A minibatch's vertices, seeds first, and its blocks in the order that the layers run."""

    vertices: Ints
    blocks: tuple[Block, ...]

    @property
    def seeds(self) -> Ints:
        return self.vertices[: self.blocks[-1].width]


def minibatches(seeds: Ints, steps: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Epoch after epoch, `seeds` shuffled and cut into `steps` pieces."""
    while True:
        yield from np.array_split(rng.permutation(seeds), steps)


def samples(
    graph: csr_array, batches: Iterable[Ints], fanouts: Sequence[int], rng: np.random.Generator
) -> Iterator[Sample]:
    position = np.full(graph.shape[0], -1, np.int32)
    for vertices in batches:
        blocks = []
        position[vertices] = np.arange(len(vertices))
        for fanout in fanouts:
            targets, neighbours = draw(graph, vertices, fanout, rng)
            width = len(vertices)
            fresh = neighbours.compress(position.take(neighbours) < 0)
            # Of a vertex's repeats only one reads its own number back: quicker than sorting.
            position[fresh] = numbers = np.arange(len(fresh), dtype=np.int32)
            fresh = fresh.compress(position.take(fresh) == numbers)
            position[fresh] = width + np.arange(len(fresh))
            vertices = np.concatenate([vertices, fresh])
            blocks.append(Block(position.take(neighbours), targets, width))
        position[vertices] = -1
        yield Sample(vertices, tuple(reversed(blocks)))


def reached_together(
    graph: csr_array, batches: Sequence[Ints], fanouts: Sequence[int], rng: np.random.Generator
) -> tuple[Ints, NDArray[np.uint8]]:
    """What is reached by up to MOST_TOGETHER minibatches, and [vertex, minibatch] as 0 or 1.

    Each is a true sample, but at a hop a vertex draws its neighbours once for them all.
    """
    marks = np.zeros(graph.shape[0], np.min_scalar_type(2 ** len(batches) - 1))
    for bit, seeds in enumerate(batches):
        marks[seeds] |= 1 << bit
    for fanout in fanouts:
        frontier = np.flatnonzero(marks != 0)
        targets, neighbours = draw(graph, frontier, fanout, rng)
        np.bitwise_or.at(marks, neighbours, marks.take(frontier).take(targets))
    vertices = np.flatnonzero(marks != 0)
    octets = marks.take(vertices)[:, None].view(np.uint8)
    return vertices, np.unpackbits(octets, axis=1, count=len(batches), bitorder="little")


def draw(
    graph: csr_array, vertices: Ints, fanout: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Up to `fanout` distinct neighbours of each vertex: (position in `vertices`, neighbour)."""
    starts = graph.indptr.take(vertices)
    degrees = graph.indptr[1:].take(vertices) - starts
    few, many = np.flatnonzero(degrees <= fanout), np.flatnonzero(degrees > fanout)
    counts = degrees[few]
    whole = np.repeat(starts[few] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())

    # Floyd's algorithm, for all the crowded vertices at once.
    tops = degrees[many] - fanout + np.arange(fanout if len(many) else 0)[:, None]
    picks = (rng.random(tops.shape) * (tops + 1)).astype(np.int32)
    for turn in range(1, len(picks)):
        np.copyto(picks[turn], tops[turn], where=(picks[:turn] == picks[turn]).any(axis=0))

    targets = np.concatenate([np.repeat(few, counts), np.tile(many, len(picks))])
    return targets, graph.indices.take(np.concatenate([whole, (picks + starts[many]).ravel()]))
