"""What the routes share: the store and the children, reached without blocking the event loop."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import ParamSpec, TypeVar

from ..engine.engine import Engine
from ..engine.pool import Pool, StoppedError
from ..engine.wire import Message
from ..problems import Refusal
from ..settings import CORES, Settings
from ..store.database import StoreUnavailableError
from ..store.jobs import Jobs
from ..store.sweeps import Sweeps

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_STORE_S = 20
_CLOSING = "closing"


class Lane:
    """So many tasks at a time and so many waiting, so that one kind cannot crowd out the rest."""

    def __init__(self, pool: Pool, width: int, most_waiting: int, limit_s: float) -> None:
        self._pool, self._limit_s = pool, limit_s
        self._places, self._room = asyncio.Semaphore(width), width + most_waiting
        self._threads = ThreadPoolExecutor(width)

    async def run(self, request: Message) -> Message:
        """Cancelling this kills the child."""
        busy = Refusal("busy", "too many such requests are waiting; try again shortly")
        if not self._room:
            raise busy
        self._room -= 1
        try:
            async with asyncio.timeout(self._limit_s):
                await self._places.acquire()
        except TimeoutError:
            raise busy from None
        else:
            return await self._run_in_place(request)
        finally:
            self._room += 1

    async def _run_in_place(self, request: Message) -> Message:
        abandoned = threading.Event()
        work = partial(self._pool.run, request, self._limit_s, abandoned.is_set)
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except StoppedError:
            raise Refusal("unavailable", "the service is shutting down") from None
        finally:
            abandoned.set()
            self._places.release()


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
        self, topic: str, progress: Callable[[], tuple[bool, int]], wait_s: float, after: int | None
    ) -> None:
        """Until a job or sweep has finished or left revision `after`, or `wait_s` has passed."""
        if not wait_s:
            return
        deadline, poll_s, changed = time.monotonic() + wait_s, 0.25, asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
        signals = self.database.signals
        with signals.watching(topic, wake), signals.watching(_CLOSING, wake):
            while not self.closing and (left_s := deadline - time.monotonic()) > 0:
                changed.clear()
                finished, revision = await self.store(progress)
                if finished or after not in (None, revision):
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), min(poll_s, left_s))
                poll_s = min(poll_s * 1.5, 2)
