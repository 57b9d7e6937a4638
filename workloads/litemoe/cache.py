"""The expert cache: it keeps what it expects to need soonest, and prefetches sure guesses."""

import numpy as np

from ...models.base import Bools, Floats
from .predictor import RATES, Predictor, use_of
from .selection import Routing, select
from .store import Store

_STRENGTH_EDGES = np.array([0.01, *np.arange(0.2, 1.65, 0.1), 2, 2.5, 3, 4, 6, 9])
_LONG_RUN_PART = 0.5
_INDEPENDENCE = 0.6  # tokens of one pass choose alike, so n of them count as n ** 0.6


class Calibration:
    """How often guesses came true so far, by layer, distance, strength and residence."""

    def __init__(self, layers: int, lookahead: int, width: int) -> None:
        bins = 2 * (len(_STRENGTH_EDGES) + 1)
        self._first_cell = np.arange(layers * lookahead).reshape(layers, lookahead, 1) * bins
        self._cells = np.zeros((layers, lookahead, width), np.intp)
        self._targets = np.arange(layers)[:, None] + np.arange(1, lookahead + 1)
        self._essential = np.zeros((layers + lookahead, width), bool)
        self._made, self._true, self._rate = np.zeros((3, layers * lookahead * bins))

    def chances(self, layer: int, guess: Floats, resident: Bools) -> Floats:
        ahead = len(resident)
        cells = _STRENGTH_EDGES.searchsorted(guess[:ahead]) * 2 + resident
        self._cells[layer, :ahead] = cells
        return np.asarray(self._rate[cells + self._first_cell[layer, :ahead]])

    def observe(self, layer: int, essential: Bools) -> None:
        self._essential[layer] = essential
        if layer == len(self._cells) - 1:
            cells = (self._cells + self._first_cell).ravel()
            outcomes = self._essential[self._targets].ravel()
            self._made += np.bincount(cells, minlength=len(self._made))
            self._true += np.bincount(cells, outcomes, len(self._made))
            self._rate = self._true / (self._made + 1)


class ExpertCache:
    """Serves the layers of each pass in order. A `confidence` of 1 turns prefetching off."""

    def __init__(self, store: Store, predictor: Predictor, confidence: float) -> None:
        layers, width = store.device.layers, store.device.width
        self.store, self._predictor, self._confidence = store, predictor, confidence
        self.total_lost = self.most_lost = 0.0
        self._resident = store.resident.reshape(layers, width)
        self._memory = np.zeros((layers, len(RATES), width), np.float32)
        self._calibration = Calibration(layers, predictor.lookahead, width)
        self._distance = (np.arange(layers) - np.arange(layers)[:, None] - 1) % layers + 1.0
        # How many layers will run, in the mean, in the passes that leave an expert unused.
        self._idle = np.zeros((layers, width))

    def serve(
        self,
        layer: int,
        routing: Routing,
        guess: Floats,
        tolerances: Floats | None = None,
        every_share: Floats | None = None,
    ) -> Routing:
        """Returns the routing to run, with its experts resident.

        `guess` holds the expected strengths in the layers ahead, summed over the tokens.
        """
        store, width = self.store, self.store.device.width
        use = use_of(routing, width)
        self._remember(layer, use, len(routing.experts))
        essential = needed = use > 0
        if tolerances is not None:
            routing, essential, lost = select(
                routing, self._resident[layer], tolerances, every_share
            )
            if lost:
                self.total_lost += sum(lost)
                self.most_lost = max(self.most_lost, *lost)
                needed = use_of(routing, width) > 0

        ahead = slice(layer + 1, layer + 1 + len(guess))
        chances = self._calibration.chances(layer, guess, self._resident[ahead])
        self._calibration.observe(layer, essential)
        keys = (needed.nonzero()[0] + layer * width).tolist()
        missing = [key for key in keys if key not in store.slot_of]
        wanted = ((chances >= self._confidence) & (guess[: len(chances)] > 0)) > self._resident[
            ahead
        ]
        prefetches = (wanted.ravel().nonzero()[0] + ahead.start * width).tolist()
        victims: list[int] = []
        if len(missing) + len(prefetches) > len(store.free):
            waits = self._waits(layer, ahead, chances)
            waits[keys] = 0
            victims = self._victims(waits, len(missing) + len(prefetches) - len(store.free))

        for key in missing:
            if not store.free:
                store.evict(victims.pop())
            store.load(key)
        store.start_layer(keys)
        for key in prefetches:
            if not store.link_has_time():
                break
            if not store.free:
                if not victims or waits[victims[-1]] <= waits[key]:
                    break
                store.evict(victims.pop())
            store.load(key)
        store.end_layer()
        return routing

    def _remember(self, layer: int, use: Floats, tokens: int) -> None:
        memory, mean = self._memory[layer], self._predictor.mean[layer]
        memory += RATES * (use / tokens - mean - memory)
        soon = mean + memory.ravel() @ self._predictor.reuse[layer]
        later = (1 - _LONG_RUN_PART) * soon + _LONG_RUN_PART * (mean + memory[-1])
        # At these rates, it sits out the next pass with chance exp(-soon), and so on.
        draws = -(tokens**_INDEPENDENCE)
        unused = np.exp(np.maximum(soon, 0) * draws)
        self._idle[layer] = -len(self._idle) * unused / np.expm1(np.maximum(later, 1e-4) * draws)

    def _waits(self, layer: int, ahead: slice, chances: Floats) -> Floats:
        """By key, how many layers are expected to run before the expert is next needed."""
        distance = self._distance[layer, :, None]
        waits = self._idle + distance
        waits[ahead] = distance[ahead] + (1 - chances) * (len(waits) + self._idle[ahead])
        return np.asarray(waits.ravel())

    def _victims(self, waits: Floats, count: int) -> list[int]:
        """Residents that are not running, ending with the one that is needed last."""
        held = waits * self.store.resident
        count = min(count, len(held))
        latest = held.argpartition(-count)[-count:]
        ranked = sorted(zip(held[latest].tolist(), latest.tolist(), strict=True))
        return [key for wait, key in ranked if wait]
