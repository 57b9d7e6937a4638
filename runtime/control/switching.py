"""Takes one switch through its settings, by arrivals and never by the clock."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count
from typing import NamedTuple

from ...models.plans import ControllerPlan
from ..drivers.base import CrossConnects, Driver, cross_connects, plain_ports
from ..errors import SwitchError
from ..protocol import FOREVER, Arrived, Lit, ToRank
from .slots import Slot


class _Receipt(NamedTuple):
    slot: Slot
    rank: int
    piece: int


class Switching:
    def __init__(self, plan: ControllerPlan, index: int, driver: Driver, timeout_s: float) -> None:
        self._plan, self._index, self._driver = plan.switches[index], index, driver
        self._timeout_s = timeout_s + self._plan.dark_us / 1e6
        self._settings = cross_connects(plan, index, plain_ports(plan.nodes, plan.nodes + 1))
        self.changes_circuit = any(pairs != self._settings[0] for pairs in self._settings)
        self._held: CrossConnects | None = None
        self._arrived: dict[int, tuple[int, int]] = defaultdict(lambda: (-1, 0))
        self._news = asyncio.Event()
        self._closing = False
        self.changes = 0
        self.is_changing = False
        self.first_pass_ended_at = 0.0

    async def prepare(self) -> None:
        """Make the setting that the plan takes as made beforehand."""
        if self._settings and self._plan.settings[0].start_us is None:
            await self._change(0)

    async def run(self, slots: Iterable[Slot], tell: Callable[[int, ToRank], None]) -> None:
        """Follow the plan round and round, and leave the switch on its first circuit."""
        if not self._settings:
            return
        senders, receipts = self._roles(slots)
        if self.changes_circuit and any(receipts):
            await self._follow(senders, receipts, tell)
        else:
            await self._change(0)
            self.first_pass_ended_at = time.monotonic()
            for rank in set().union(*senders):
                tell(rank, Lit(switch=self._index, iteration=FOREVER, setting=0))
        await self._change(0)

    def arrive(self, rank: int, arrival: Arrived) -> None:
        self._arrived[rank] = arrival.iteration, arrival.piece
        self.wake()

    def wake(self) -> None:
        self._news.set()

    def stop(self) -> None:
        self._closing = True
        self.wake()

    async def _follow(
        self,
        senders: list[set[int]],
        receipts: list[list[_Receipt]],
        tell: Callable[[int, ToRank], None],
    ) -> None:
        for iteration in count():
            for setting, own in enumerate(receipts):
                if not own or not all(_is_off(receipt.slot, iteration) for receipt in own):
                    await self._change(setting)
                    for rank in senders[setting]:
                        tell(rank, Lit(switch=self._index, iteration=iteration, setting=setting))
                    if not iteration:
                        self.first_pass_ended_at = time.monotonic()
                for slot, rank, piece in own:
                    while self._arrived[rank] < (iteration, piece) and not _is_off(slot, iteration):
                        if self._closing:
                            return
                        self._news.clear()
                        await self._news.wait()

    def _roles(self, slots: Iterable[Slot]) -> tuple[list[set[int]], list[list[_Receipt]]]:
        """For each setting, who sends on it, and what must arrive before the next."""
        senders: list[set[int]] = [set() for _ in self._settings]
        by_piece: dict[int, list[_Receipt]] = defaultdict(list)
        for slot in slots:
            for rank, part in slot.parts.items():
                for place in part.places:
                    if place.switch == self._index and place.receives:
                        by_piece[place.piece].append(_Receipt(slot, rank, place.piece))
                    elif place.switch == self._index and place.setting is not None:
                        senders[place.setting].add(rank)
        awaited = [setting.after for setting in self._plan.settings[1:]] + [self._plan.final]
        return senders, [[r for arrival in own for r in by_piece[arrival.piece]] for own in awaited]

    async def _change(self, setting: int) -> None:
        pairs = self._settings[setting]
        if pairs == self._held:
            return
        self.is_changing = True
        try:
            async with asyncio.timeout(self._timeout_s):
                await self._driver.connect(pairs)
                held = await self._driver.read()
        except (SwitchError, TimeoutError) as fault:
            cause = str(fault) or f"it did not confirm within {self._timeout_s:.3g} s"
            raise SwitchError(f"switch {self._index}, setting {setting}: {cause}") from None
        if held != pairs:
            port = min(port for port, _ in held.items() ^ pairs.items())
            raise SwitchError(
                f"switch {self._index}, setting {setting}: it joins port {port} to "
                f"{held.get(port, 'nothing')}, not to {pairs.get(port, 'nothing')}"
            )
        self._held, self.is_changing = pairs, False
        self.changes += 1


def _is_off(slot: Slot, iteration: int) -> bool:
    """Skipped, or finished on every rank."""
    return slot.iteration > iteration and iteration not in slot.running
