"""Says that this process is alive, and puts the jobs of dead ones back on the queue."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from ..logs import log
from ..store.database import Database, StoreUnavailableError
from ..store.processes import end_lease, renew_lease
from ..store.queue import QUEUE, Queue
from ..store.rows import new_id
from ..store.runs import Runs

_BEATS_PER_LEASE = 10


class Keeper:
    def __init__(
        self,
        database: Database,
        queue: Queue,
        lease_s: float,
        running: Callable[[], Collection[str]] | None,
    ) -> None:
        """`running` lists the jobs in hand. A process that solves none passes None."""
        self.process_id = new_id()
        self.workers = 0
        self._database, self._queue, self._runs = database, queue, Runs(database)
        self._lease_s, self._running = lease_s, running
        self._beaten_at = self._patient_until = 0.0
        self._dropped_at: dict[str, float] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)

    @property
    def healthy(self) -> bool:
        """Whether the store takes writes. It costs no query, so it answers when the store hangs."""
        fresh = time.monotonic() < self._beaten_at + self._lease_s
        return fresh and not self._database.write_failed

    def start(self) -> None:
        self._beat()
        self._thread.start()

    def stop(self) -> None:
        """Hand this process's jobs on at once, rather than when its lease ends."""
        self._stopping.set()
        self._thread.join(self._lease_s)
        with suppress(Exception):  # with the store away, the lease will do it
            end_lease(self._database, self.process_id)
            taken = self._queue.taken()
            self._put_back([job for job, holder in taken.items() if holder == self.process_id])

    def _keep(self) -> None:
        cause = None
        while not self._stopping.wait(self._lease_s / _BEATS_PER_LEASE):
            try:
                self._look_after_jobs()
            except Exception as error:
                # Nobody could beat during an outage, so give them all time to do so afterwards.
                self._patient_until = time.monotonic() + self._lease_s
                if not cause:
                    cause = error.cause if isinstance(error, StoreUnavailableError) else repr(error)
                    log("store unavailable", logging.ERROR, cause=cause)
            else:
                if cause:
                    log("store available again")
                cause = None

    def _look_after_jobs(self) -> None:
        # In this order: a process beats before it takes a job, so no holder is missed as too new.
        taken = self._queue.taken()
        alive = self._beat()
        stranded = self._dropped([job for job, who in taken.items() if who == self.process_id])
        # One keeper is enough, and the youngest is least likely to be dead.
        if self.process_id == max(alive):
            if time.monotonic() > self._patient_until:
                stranded += [job for job, holder in taken.items() if holder not in alive]
            self._queue.forget_finished()
        self._put_back(stranded)

    def _dropped(self, held: list[str]) -> list[str]:
        """Jobs that this process holds but has long stopped running, as after a failed write."""
        now, running = time.monotonic(), self._running() if self._running else ()
        self._dropped_at = {j: self._dropped_at.get(j, now) for j in held if j not in running}
        return [job for job, since in self._dropped_at.items() if now > since + self._lease_s]

    def _beat(self) -> set[str]:
        """Returns the live processes."""
        solves = self._running is not None
        alive = renew_lease(self._database, self.process_id, self._lease_s, solves=solves)
        now = time.monotonic()
        if self._beaten_at and now > self._beaten_at + self._lease_s / 2:  # the store had stalled
            self._patient_until = now + self._lease_s
        self._beaten_at, self.workers = now, sum(alive.values())
        return set(alive)

    def _put_back(self, job_ids: list[str]) -> None:
        for job_id in job_ids:
            self._runs.put_back(job_id)
            self._queue.put_back(job_id)
            log("job put back", job=job_id)
        if job_ids:
            self._database.signals.tell_this_process([QUEUE])
