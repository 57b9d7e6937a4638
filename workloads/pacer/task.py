"""What Pacer is asked, and what it answers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.sparse import csr_array

from ...models.base import Count, Floats, Input, Ints, Position
from ...models.storage import AnyPath
from ..graphs.archive import save_arrays
from ..graphs.assignment import even_shares
from ..graphs.edges import MOST_PARTS
from .sampler import Sample, minibatches, samples

_STORAGE_SLACK = 1.03
Counts: TypeAlias = NDArray[np.uint8]
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(Input):
    parts: Annotated[Count, Field(ge=2, le=MOST_PARTS)]
    cache: Share = Field(0.05, description="each part's cache, as a share of all vertices")
    device_share: Share = Field(0.25, description="rows on the device, as a share of the cache")
    train_share: Annotated[Share, Field(gt=0)] = Field(
        0.1, description="share of vertices drawn for training, if none are listed"
    )
    batch_size: Count = Field(64, description="seeds in one part's minibatch")
    fanouts: Annotated[tuple[Count, ...], Field(min_length=1, max_length=8)] = Field(
        (15, 10, 5), description="neighbours sampled at each hop, from the seeds outward"
    )
    features: Annotated[Count, Field(le=2**16)] = Field(128, description="float32s in a row")
    lookahead: Annotated[Position, Field(le=64)] = Field(
        4, description="minibatches sampled ahead to steer the cache; 0 keeps it static"
    )
    directed: bool = Field(False, description="sample only from target back to source")
    seed: Position = Field(0, description="of every random choice")


class Stream(IntEnum):
    """Separate random streams, so that no plan is judged on samples that it has seen."""

    TRAINING_SET = 0
    PLANNER = 1
    PRESAMPLING = 2
    TRAINING = 3


@dataclass(frozen=True)
class Task:
    """A graph and its sampler."""

    ids: NDArray[Any]
    graph: csr_array
    train: Ints
    settings: Settings

    @property
    def vertices(self) -> int:
        return len(self.ids)

    @property
    def steps(self) -> int:
        """Minibatches in each part's epoch."""
        parts, seeds = self.settings.parts, len(self.train)
        return min(math.ceil(seeds / (parts * self.settings.batch_size)), seeds // parts)

    @property
    def cache_rows(self) -> int:
        return int(self.settings.cache * self.vertices)

    @property
    def seed_room(self) -> Ints:
        return even_shares(len(self.train), self.settings.parts)

    @property
    def storage_room(self) -> Ints:
        parts = self.settings.parts
        return np.full(parts, math.ceil(_STORAGE_SLACK * self.vertices / parts))

    def samples(self, trainers: Ints, part: int, run: int = 0) -> Iterator[Sample]:
        """What the part trains on."""
        rng = np.random.default_rng([self.settings.seed, Stream.TRAINING, part, run])
        return samples(
            self.graph, self.minibatches(trainers, part, rng), self.settings.fanouts, rng
        )

    def minibatches(self, trainers: Ints, part: int, rng: np.random.Generator) -> Iterator[Ints]:
        return minibatches(self.train[trainers == part], self.steps, rng)


@dataclass(frozen=True)
class Partition:
    """The part that stores each vertex, and the part that trains on each of `Task.train`."""

    owners: Ints
    trainers: Ints


@dataclass(frozen=True)
class Plan:
    """`frequencies[v, p]` is the chance that a minibatch of part p needs vertex v.

    `metis` is the peers' partition, and `metis_sampled` counts the presampled needs there.
    """

    task: Task
    partition: Partition
    frequencies: Floats
    metis: Partition
    metis_sampled: Counts

    def cache(self, part: int) -> Ints:
        """Other parts' vertices that `part` keeps a copy of, hottest first."""
        remote = np.flatnonzero(self.partition.owners != part)
        return hottest(remote, self.frequencies[:, part], self.task.cache_rows)

    def levels(self, part: int) -> tuple[Ints, Ints]:
        """The rows on the device, owned or cached, and the cached rows that stay on the host."""
        cache = self.cache(part)
        held = np.concatenate([cache, np.flatnonzero(self.partition.owners == part)])
        rows = int(self.task.settings.device_share * self.task.cache_rows)
        device = hottest(held, self.frequencies[:, part], rows)
        return device, cache[~np.isin(cache, device)]

    def save(self, path: AnyPath) -> None:
        arrays = {"owners": self.partition.owners}
        for part in range(self.task.settings.parts):
            arrays[f"seeds_{part}"] = self.task.train[self.partition.trainers == part]
            arrays[f"device_cache_{part}"], arrays[f"host_cache_{part}"] = self.levels(part)
        save_arrays(path, self.task.ids, **arrays)


def hottest(vertices: Ints, heat: NDArray[Any], count: int) -> Ints:
    return vertices[np.argsort(-heat[vertices], kind="stable")[:count]]
