"""The store, the children and the worker of one process, started and stopped in order."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from ...models.errors import SwotError
from ..settings import CORES, Settings
from ..store.database import Database, StoreUnavailableError, unavailable_on_failure
from ..store.migrations import migrate
from ..store.queue import Queue
from .keeper import Keeper
from .pool import Pool
from .worker import Worker


@dataclass(frozen=True)
class Engine:
    database: Database
    queue: Queue
    pool: Pool
    keeper: Keeper


@contextmanager
def running_engine(settings: Settings, *, solves_jobs: bool = True) -> Iterator[Engine]:
    with ExitStack() as stack:
        pool = Pool(settings.max_memory)
        stack.callback(pool.close)
        database = Database(settings.database_url)
        stack.callback(database.close)
        on_every_core = CORES if database.embedded and solves_jobs else None
        try:
            with unavailable_on_failure():
                migrate(database)
                queue = Queue(database, settings.solvers or on_every_core)
        except StoreUnavailableError as error:
            raise SwotError(f"cannot open {database}: {error.cause}") from None
        worker = Worker(database, pool, settings.max_solve_time / 1e6)
        running = (lambda: worker.running) if solves_jobs else None
        keeper = Keeper(database, queue, settings.takeover_time / 1e6, running)
        keeper.start()
        stack.callback(keeper.stop)
        if solves_jobs:
            worker.start(keeper.process_id)
            stack.callback(worker.stop)
        yield Engine(database, queue, pool, keeper)
