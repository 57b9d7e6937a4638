"""A switch of the emulated fabric."""

import asyncio
import time

from ...models.errors import InputError
from ...models.plans import SwitchPlan
from ..emulator.fabric import EmulatedFabric
from .base import CrossConnects


class EmulatedDriver:
    def __init__(self, address: str, index: int, switch: SwitchPlan) -> None:
        switches = EmulatedFabric(address, as_driver=True).switches
        if index >= len(switches):
            raise InputError(f"switch {index}: the emulated fabric has {len(switches)} switches")
        self._switch = switches[index]

    async def connect(self, pairs: CrossConnects) -> None:
        lit_at = self._switch.connect(pairs)
        while (dark_s := lit_at - time.monotonic()) > 0:
            await asyncio.sleep(dark_s)

    async def read(self) -> CrossConnects:
        return self._switch.cross_connects()

    async def close(self) -> None:
        pass
