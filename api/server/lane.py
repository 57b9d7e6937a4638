"""The children, shared fairly and reached without blocking the event loop."""

import asyncio
import threading
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from ..engine.pool import Pool, StoppedError
from ..engine.wire import Message
from ..problems import Refusal

_BUSY = "too many such requests are waiting; try again shortly"


class Lane:
    """So many tasks of one kind at a time, so that no kind and no key can crowd out the rest."""

    def __init__(self, pool: Pool, width: int, most_waiting: int, limit_s: float) -> None:
        """`most_waiting` is for each owner."""
        self._pool, self._limit_s, self._most_asked = pool, limit_s, width + most_waiting
        self._threads, self._places = ThreadPoolExecutor(width), asyncio.Semaphore(width)
        self._asked: Counter[str] = Counter()
        # An owner's requests line up among themselves first, so owners take turns at the places.
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(width))

    async def run(self, owner: str, request: Message) -> Message:
        """Cancelling this kills the child."""
        async with self.place(owner) as run:
            return await run(request)

    @asynccontextmanager
    async def place(self, owner: str) -> AsyncIterator[Callable[[Message], Awaitable[Message]]]:
        """For several tasks in a row, without lining up again."""
        if self._asked[owner] >= self._most_asked:
            raise Refusal("busy", _BUSY)
        async with AsyncExitStack() as held:
            self._asked[owner] += 1
            held.callback(self._asked.subtract, [owner])
            try:
                async with asyncio.timeout(self._limit_s):
                    await held.enter_async_context(self._turns[owner])
                    await held.enter_async_context(self._places)
            except TimeoutError:
                raise Refusal("busy", _BUSY) from None
            yield self._run_in_place

    async def _run_in_place(self, request: Message) -> Message:
        abandoned = threading.Event()
        work = partial(self._pool.run, request, self._limit_s, abandoned.is_set)
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except StoppedError:
            raise Refusal("unavailable", "the service is shutting down") from None
        finally:
            abandoned.set()
