"""Takes jobs from the queue and sees each through to its end."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TypeVar

from dbos import DBOS, DBOSConfig

from ..logs import log
from ..problems import Refusal
from ..replies import Best, Problem
from ..store import queue
from ..store.database import Database, StoreUnavailableError
from ..store.rows import Result, pack
from ..store.runs import Run, Runs
from .pool import ChildDiedError, Pool, StoppedError
from .wire import Message

Value = TypeVar("Value")

_MOST_CRASHES = 3
_MOST_ATTEMPTS = 100
_CHECK_S = 0.4
_RETRY_S = 0.5


class _LeftUnfinished(BaseException):
    """DBOS would record an Exception as the outcome. This leaves the job to be taken over."""


class Worker:
    """A job's workflow ends only once the job has, so an unfinished job is never off the queue."""

    def __init__(self, database: Database, pool: Pool, solve_limit_s: float) -> None:
        self._database, self._runs, self._pool = database, Runs(database), pool
        self._solve_limit_s = solve_limit_s
        self._stopping, self._watches = threading.Event(), ExitStack()
        self.running: list[str] = []

    def start(self, process_id: str) -> None:
        config: DBOSConfig = {
            "name": queue.NAME,
            "application_version": queue.WORKFLOW_VERSION,
            "executor_id": process_id,
            "system_database_url": str(self._database),
            "system_database_engine": self._database.engine,
            "serializer": queue.SERIALIZER,
            "run_migrations": False,
            "use_listen_notify": False,
            "log_level": "WARNING",
        }
        DBOS(config=config)

        @DBOS.workflow(name=queue.WORKFLOW, max_recovery_attempts=None)
        def solve(job_id: str) -> None:
            self._see_through(job_id)

        DBOS.launch()
        self._watches.enter_context(self._database.signals.watching(queue.QUEUE, self._wake))
        self._wake()

    def stop(self) -> None:
        self._stopping.set()
        self._watches.close()
        DBOS.destroy()

    def _wake(self) -> None:
        if not self._stopping.is_set():
            DBOS.wake_queue(queue.QUEUE)

    def _wake_once_freed(self) -> None:
        """DBOS frees a workflow's place a moment after it returns, and does not say when."""
        for pause_s in (0.003, 0.005, 0.012, 0.03, 0.07):
            time.sleep(pause_s)
            self._wake()

    def _see_through(self, job_id: str) -> None:
        self.running.append(job_id)
        try:
            run = self._persist(lambda: self._runs.start(job_id))
            outcome = run and self._solve(job_id, run)
            if run and outcome:
                self._persist(lambda: self._runs.finish(job_id, outcome))
                error = outcome.detail if isinstance(outcome, Problem) else None
                log("job finished", job=job_id, attempt=run.attempt, error=error)
        except Exception:
            log("job interrupted", logging.ERROR, exc_info=True, job=job_id)
            raise _LeftUnfinished from None
        finally:
            self.running.remove(job_id)
        threading.Thread(target=self._wake_once_freed, daemon=True).start()

    def _solve(self, job_id: str, run: Run) -> Result | Problem | None:
        """None if the job was cancelled, deleted or finished by another worker."""
        if run.attempt > _MOST_ATTEMPTS:
            return Refusal("crashed", f"was interrupted {_MOST_ATTEMPTS} times").problem
        changed, next_check, unwanted = threading.Event(), time.monotonic() + _CHECK_S, False

        def should_stop() -> bool:
            nonlocal next_check, unwanted
            if changed.is_set() or time.monotonic() > next_check:
                changed.clear()
                with suppress(StoreUnavailableError):
                    unwanted = not self._runs.is_wanted(job_id)
                next_check = time.monotonic() + _CHECK_S
            return unwanted or self._stopping.is_set()

        def improve(progress: Message) -> None:
            with suppress(StoreUnavailableError):  # the next one, or the last, will do
                self._runs.improve(job_id, _result(progress))

        request = Message({"task": run.task, "progress": True}, run.text)
        limit_s, crashes = run.time_limit_s + self._solve_limit_s, 0
        with self._database.signals.watching(job_id, changed.set):
            while True:
                try:
                    return _result(self._pool.run(request, limit_s, should_stop, improve))
                except StoppedError:
                    if unwanted:
                        return None
                    raise _LeftUnfinished from None
                except Refusal as refusal:
                    if refusal.kind == "unavailable":
                        raise
                    crashes += 1
                    if not isinstance(refusal, ChildDiedError) or crashes == _MOST_CRASHES:
                        return refusal.problem
                    log("solver restarted", logging.WARNING, job=job_id, cause=refusal.detail)

    def _persist(self, write: Callable[[], Value]) -> Value:
        """Hold on to a result for as long as the store is away."""
        while not self._stopping.is_set():
            try:
                return write()
            except StoreUnavailableError:
                self._stopping.wait(_RETRY_S)
        raise _LeftUnfinished


def _result(message: Message) -> Result:
    return Result(Best.model_validate(message.head["best"]), pack(message.body))
