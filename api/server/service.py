"""What the routes share: the store and the children, reached without blocking the event loop."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import ParamSpec, TypeVar

from ..engine.engine import Engine
from ..settings import CORES, Settings
from ..store.database import StoreUnavailableError
from ..store.jobs import Jobs
from ..store.sweeps import Sweeps
from .lane import Lane

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_STORE_S = 20
_CLOSING = "closing"


class Service:
    def __init__(self, settings: Settings, engine: Engine) -> None:
        self.settings, self.keeper, self.database = settings, engine.keeper, engine.database
        self.jobs = Jobs(engine.database, engine.queue, settings.max_queued)
        self.sweeps = Sweeps(engine.database, self.jobs)
        limit_s = settings.max_request_time / 1e6
        self.checks = Lane(engine.pool, 2, 1024, limit_s)
        self.solves = Lane(engine.pool, CORES, 16 * CORES, limit_s)
        self.derivations = Lane(engine.pool, min(CORES, 4), 4096, limit_s)
        self.closing = False
        self._threads = ThreadPoolExecutor(8)

    def close(self) -> None:
        """Answer those who wait, so that they can ask another server."""
        self.closing = True
        self.database.signals.tell_this_process([_CLOSING])

    async def store(
        self, call: Callable[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Value:
        try:
            async with asyncio.timeout(_STORE_S):
                work = partial(call, *args, **kwargs)
                return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except TimeoutError:
            raise StoreUnavailableError(f"no answer in {_STORE_S} s") from None

    async def wait(
        self, among: Jobs | Sweeps, owner: str, identifier: str, wait_s: float, after: int | None
    ) -> None:
        """Until a job or sweep has finished or left revision `after`, or `wait_s` has passed."""
        if not wait_s:
            return
        deadline, poll_s, changed = time.monotonic() + wait_s, 0.25, asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
        signals = self.database.signals
        with signals.watching(identifier, wake), signals.watching(_CLOSING, wake):
            while not self.closing and (left_s := deadline - time.monotonic()) > 0:
                changed.clear()
                finished, revision = await self.store(among.progress, owner, identifier)
                if finished or after not in (None, revision):
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), min(poll_s, left_s))
                poll_s = min(poll_s * 1.5, 2)
