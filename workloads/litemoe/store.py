"""The device's memory: it carries out every cache's moves, and alone counts their cost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...models.base import Record
from ...models.errors import SwotError
from .settings import Settings


class Cost(Record):
    """Bytes are counted. The stall is simulated, from the link's bandwidth and a layer's time."""

    bytes: int
    loads: int
    stall_us: float


@dataclass(frozen=True)
class Device:
    """An expert's key is `layer * width + expert`. A slot takes the largest expert."""

    width: int
    expert_bytes: tuple[int, ...]
    slots: int
    bytes_per_us: float
    layer_time_us: float

    @classmethod
    def of(cls, settings: Settings, width: int, expert_bytes: tuple[int, ...]) -> "Device":
        slots = settings.slots(len(expert_bytes), width, max(expert_bytes))
        return cls(width, expert_bytes, slots, settings.bandwidth, settings.layer_time)

    @property
    def layers(self) -> int:
        return len(self.expert_bytes)

    @property
    def experts(self) -> int:
        return self.layers * self.width


class Store:
    """Loads cross one link, in order. A layer starts when all of its experts have arrived."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.slot_of: dict[int, int] = {}
        self.free = list(range(device.slots))
        self.resident = np.zeros(device.experts, bool)
        self.running: Sequence[int] = ()
        self._arrival_us = [0.0] * len(self.resident)
        self._now_us = self._link_free_us = self._stall_us = 0.0
        self._bytes = self._loads = 0

    @property
    def cost(self) -> Cost:
        return Cost(bytes=self._bytes, loads=self._loads, stall_us=round(self._stall_us, 3))

    def load(self, key: int) -> None:
        if not self.free or key in self.slot_of:
            raise SwotError(f"expert {key} was loaded twice, or into a full store")
        self.slot_of[key] = slot = self.free.pop()
        self.resident[key] = True
        size = self._copy(key, slot)
        self._bytes += size
        self._loads += 1
        start_us = self._link_free_us if self._link_free_us > self._now_us else self._now_us
        self._arrival_us[key] = self._link_free_us = start_us + size / self.device.bytes_per_us

    def evict(self, key: int) -> None:
        if key in self.running:
            raise SwotError(f"expert {key} was evicted while it ran")
        self.free.append(self.slot_of.pop(key))
        self.resident[key] = False

    def start_layer(self, keys: Sequence[int]) -> None:
        start_us = self._now_us
        for key in keys:
            if key not in self.slot_of:
                raise SwotError(f"expert {key} was run without being loaded")
            if self._arrival_us[key] > start_us:
                start_us = self._arrival_us[key]
        self._stall_us += start_us - self._now_us
        self._now_us, self.running = start_us, keys

    def link_has_time(self) -> bool:
        """Whether a further load would begin before the running layer ends."""
        return self._link_free_us < self._now_us + self.device.layer_time_us

    def end_layer(self) -> None:
        self._now_us += self.device.layer_time_us
        self.running = ()

    def _copy(self, key: int, slot: int) -> int:
        """Returns the bytes moved. A trace has no weights, so here they are only counted."""
        return self.device.expert_bytes[key // self.device.width]
