"""Sample and gather one part's next minibatches while the current one trains."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...models.base import Ints
from .sampler import Sample
from .task import Plan

Rows: TypeAlias = NDArray[Any]
Fetch: TypeAlias = Callable[[int, Ints], Rows]
_ABSENT = -1


@dataclass(frozen=True)
class Minibatch:
    """`features` has a row for each of `sample.vertices`, on the device."""

    sample: Sample
    features: Any


class Shards:
    """Every part's rows in one process. On a cluster, give `Loader` a `fetch` of your own."""

    def __init__(self, features: Rows, owners: Ints) -> None:
        self._features, self._owners = features, owners

    def fetch(self, owner: int, vertices: Ints) -> Rows:
        if (self._owners[vertices] != owner).any():
            raise LookupError(f"part {owner} was asked for rows that it does not store")
        return self._features[vertices]


class _Store:
    """Rows, found by vertex."""

    def __init__(self, all_vertices: int, vertices: Ints, rows: Rows) -> None:
        self.vertices, self.slots = vertices, np.full(all_vertices, _ABSENT, np.int32)
        self.replace(vertices, rows)

    def replace(self, vertices: Ints, rows: Rows) -> None:
        self.slots[self.vertices] = _ABSENT
        self.vertices, self.rows = vertices, rows
        self.slots[vertices] = np.arange(len(vertices))


class Loader:
    """One part's minibatches. The sequence depends on the plan and `run`, never on the caches.

    `fetch(owner, vertices)` returns rows that `owner` stores; `to_device` takes a numpy array
    there. The counters leave out the first filling of the caches. With `prefetch`, `fetch` is
    called from another thread, one minibatch ahead.
    """

    def __init__(
        self,
        plan: Plan,
        part: int,
        fetch: Fetch,
        *,
        to_device: Callable[[Rows], Any] = np.asarray,
        prefetch: bool = True,
        run: int = 0,
    ) -> None:
        task = plan.task
        self._part, self._fetch, self._to_device = part, fetch, to_device
        self._thread = ThreadPoolExecutor(1, "pacer-loader") if prefetch else None
        self._coming: Future[tuple[Sample, Rows]] | None = None
        self._owners, self._steps = plan.partition.owners, task.steps
        self._lookahead = task.settings.lookahead
        self._samples = task.samples(plan.partition.trainers, part, run)
        self._ahead = deque(islice(self._samples, self._lookahead))
        self._usual_wait = 1 / (plan.frequencies[:, part] + 1e-9)
        self._wait = self._lookahead + self._usual_wait

        self.remote_bytes = np.zeros(task.settings.parts, np.int64)  # by owner
        self.device_bytes = 0
        self._no_rows = fetch(part, np.empty(0, np.int64))
        device, host = plan.levels(part)
        own = np.setdiff1d(np.flatnonzero(self._owners == part), device, assume_unique=True)
        self._own, self._cache, self._device, self._previous = (
            _Store(task.vertices, vertices, self._from_owners(vertices))
            for vertices in (own, host, device, host[:0])
        )
        self._device.rows = to_device(self._device.rows)
        self.remote_bytes[:] = 0

    def __len__(self) -> int:
        return self._steps

    def __iter__(self) -> Iterator[Minibatch]:
        """The next epoch."""
        return self.take(self._steps)

    def take(self, count: int) -> Iterator[Minibatch]:
        """The next `count` minibatches, which may span epochs."""
        for _ in range(count):
            gathered = self._coming.result() if self._coming else self._gather()
            if self._thread:
                self._coming = self._thread.submit(self._gather)
            yield self._assemble(*gathered)

    def _gather(self) -> tuple[Sample, Rows]:
        """The next sample, and those of its rows that the device lacks."""
        self._ahead.append(next(self._samples))
        sample = self._ahead.popleft()
        wanted = sample.vertices[self._device.slots[sample.vertices] == _ABSENT]
        rows = self._empty(len(wanted))
        missing = np.arange(len(wanted))
        for store in (self._own, self._previous, self._cache):
            slots = store.slots[wanted[missing]]
            held = slots != _ABSENT
            rows[missing[held]] = store.rows[slots[held]]
            missing = missing[~held]
        rows[missing] = self._from_owners(wanted[missing])
        if self._lookahead:
            self._refill_cache(wanted)
            # These rows stay in memory anyway, to be trained on while the next are gathered.
            self._previous.replace(wanted, rows)
        return sample, rows

    def _refill_cache(self, current: Ints) -> None:
        """Of the cached rows and the outgoing minibatch's, keep those that are needed soonest."""
        cache, previous, wait = self._cache, self._previous, self._wait
        for distance, sample in reversed(list(enumerate(self._ahead))):
            wait[sample.vertices] = distance
        wait[current] = np.inf  # they get their turn when this minibatch is the outgoing one
        offered = previous.vertices[self._owners[previous.vertices] != self._part]
        offered = offered[(cache.slots[offered] == _ABSENT) & np.isfinite(wait[offered])]
        room = len(cache.vertices)
        if room and len(offered):
            ranks = np.argpartition(wait[np.concatenate([cache.vertices, offered])], room)
            kept, dropped = ranks[:room], ranks[room:]
            entering, slots = offered[kept[kept >= room] - room], dropped[dropped < room]
            cache.slots[cache.vertices[slots]] = _ABSENT
            cache.slots[entering], cache.vertices[slots] = slots, entering
            cache.rows[slots] = previous.rows[previous.slots[entering]]
        for vertices in (current, *(sample.vertices for sample in self._ahead)):
            wait[vertices] = self._lookahead + self._usual_wait[vertices]

    def _from_owners(self, vertices: Ints) -> Rows:
        rows, owners = self._empty(len(vertices)), self._owners[vertices]
        for owner in np.flatnonzero(np.bincount(owners)).tolist():
            places = np.flatnonzero(owners == owner)
            rows[places] = arrived = self._fetch(owner, vertices[places])
            self.remote_bytes[owner] += arrived.nbytes
        return rows

    def _empty(self, count: int) -> Rows:
        return np.empty((count, *self._no_rows.shape[1:]), self._no_rows.dtype)

    def _assemble(self, sample: Sample, rows: Rows) -> Minibatch:
        move, slots = self._to_device, self._device.slots[sample.vertices]
        self.device_bytes += rows.nbytes
        if not len(self._device.vertices):  # a copy, as the trainer may change its features
            return Minibatch(sample, move(rows.copy()))
        features = self._device.rows[move(np.maximum(slots, 0))]
        features[move(np.flatnonzero(slots == _ABSENT))] = move(rows)
        return Minibatch(sample, features)
