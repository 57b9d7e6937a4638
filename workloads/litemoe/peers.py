"""The caches to compare with. They route exactly, in the same store as ours."""

import heapq
from array import array
from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...models.base import Floats
from .store import Cost, Device, Store


def best_first(scores: Floats, first_key: int = 0) -> list[list[int]]:
    """For each row of [layer, expert] scores, the keys of the experts that score at all."""
    layers, width = scores.shape
    keys = np.argsort(-scores, kind="stable") + (np.arange(layers) * width + first_key)[:, None]
    counts = np.count_nonzero(scores, axis=1).tolist()
    return [row[:count].tolist() for row, count in zip(keys, counts, strict=True)]


class OnDemand:
    """Keeps nothing."""

    def __init__(self, device: Device) -> None:
        self.store = Store(device)

    def serve(self, needed: Sequence[int]) -> None:
        for key in needed:
            self.store.load(key)
        self.store.start_layer(needed)
        self.store.end_layer()
        for key in needed:
            self.store.evict(key)


class Lru:
    """One queue for the whole model, or with `by_layer` one for each layer, kept equally long."""

    def __init__(self, device: Device, by_layer: bool) -> None:
        self.store = Store(device)
        self._span = device.width if by_layer else device.experts
        self._queues: list[OrderedDict[int, None]] = [
            OrderedDict() for _ in range(device.layers if by_layer else 1)
        ]
        self._longest = 0

    def serve(self, needed: Sequence[int], guessed: Sequence[int] = ()) -> None:
        """Runs a layer, and meanwhile fetches the next one's guesses, the best first."""
        store, pinned = self.store, set(needed)
        self._touch(needed)
        for key in needed:
            if key not in store.slot_of:
                self._load(key, pinned)
        self._touch(needed[::-1])  # the heaviest counts as the most recent
        store.start_layer(needed)
        if guessed:
            self._touch(guessed)
            pinned.update(guessed)
        for key in guessed:
            if key not in store.slot_of and not (store.link_has_time() and self._load(key, pinned)):
                break
        store.end_layer()

    def _touch(self, keys: Sequence[int]) -> None:
        for key in filter(self.store.slot_of.__contains__, keys):
            self._queues[key // self._span].move_to_end(key)

    def _load(self, key: int, pinned: set[int]) -> bool:
        queue = own = self._queues[key // self._span]
        if self.store.free:
            self._longest = max(self._longest, len(own) + 1)
        else:
            if len(own) + 1 < self._longest or not _can_give(own, pinned):
                able = [each for each in self._queues if _can_give(each, pinned)]
                if not able:
                    return False
                queue = max(able, key=len)
            self.store.evict(queue.popitem(last=False)[0])
        self.store.load(key)
        own[key] = None
        if queue is not own:  # the only time that a full store's queues change in length
            self._longest = max(map(len, self._queues))
        return True


def _can_give(queue: OrderedDict[int, None], pinned: set[int]) -> bool:
    """Pinned experts were touched last, so the oldest tells."""
    return bool(queue) and next(iter(queue)) not in pinned


class Peers:
    """Every peer that needs no knowledge of the future. LRU counts in the better of its forms."""

    def __init__(self, device: Device) -> None:
        self._on_demand = OnDemand(device)
        self._plain = [Lru(device, by_layer) for by_layer in (False, True)]
        self._prefetching = [Lru(device, by_layer) for by_layer in (False, True)]

    def serve(self, needed: Sequence[int], guessed: Sequence[int]) -> None:
        self._on_demand.serve(needed)
        for plain, prefetching in zip(self._plain, self._prefetching, strict=True):
            plain.serve(needed)
            prefetching.serve(needed, guessed)

    def costs(self) -> dict[str, Cost]:
        def best(forms: list[Lru]) -> Cost:
            return min((form.store.cost for form in forms), key=lambda cost: cost.bytes)

        return {
            "on_demand": self._on_demand.store.cost,
            "lru": best(self._plain),
            "lru_prefetch": best(self._prefetching),
        }


class Belady:
    """Evicts the expert that is needed last: no cache runs the same layers with fewer loads."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._keys, self._ends = array("i"), array("i", [0])

    def note(self, needed: Sequence[int]) -> None:
        self._keys.extend(needed)
        self._ends.append(len(self._keys))

    def cost(self) -> Cost:
        keys, store = self._keys, Store(self._device)
        next_use, upcoming = array("i", keys), [len(keys)] * len(store.resident)
        for position in reversed(range(len(keys))):
            next_use[position], upcoming[keys[position]] = upcoming[keys[position]], position
        # Outdated entries, and those of the layer at hand, sort behind every other resident's.
        latest: list[tuple[int, int]] = []
        for start, end in pairwise(self._ends):
            needed = keys[start:end]
            for key in needed:
                if key not in store.slot_of:
                    if not store.free:
                        store.evict(heapq.heappop(latest)[1])
                    store.load(key)
            store.start_layer(needed)
            store.end_layer()
            for key, use in zip(needed, next_use[start:end], strict=True):
                heapq.heappush(latest, (-use, key))
            if len(latest) > 4 * self._device.slots:
                latest = sorted(entry for entry in latest if -entry[0] >= end)
        return store.cost
