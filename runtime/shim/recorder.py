"""Recording mode: every call takes the packet network, and the job is written at the end."""

import sys
import time
from collections.abc import Callable

from pydantic import TypeAdapter

from ...models import limits
from ...models.fabric import Fabric
from ...models.storage import check_writable, write
from .recorded_job import Logged, recorded_job
from .session import Request, Session, Ticket

_LOG = TypeAdapter(list[Logged])


class _Timed(Ticket):
    def __init__(self, call: Logged) -> None:
        self._call = call

    def end(self) -> None:
        self._call.ended_us = _now_us()


class Recorder(Session):
    def __init__(
        self,
        rank: int,
        fabric: Fabric,
        path: str,
        collect: Callable[[bytes], list[bytes]],
        *,
        keep_all: bool,
    ) -> None:
        super().__init__(rank)
        if rank == 0:
            check_writable(path)
        self._fabric, self._path, self._collect, self._keep_all = fabric, path, collect, keep_all
        self._log: list[Logged] = []

    def announce(self, request: Request) -> Ticket:
        self.uncovered(request.name, "recording")
        if len(set(request.shape.members)) < 2 or len(self._log) >= limits.COLLECTIVES:
            return Ticket()
        now_us = _now_us()
        call = Logged(request.channel, request.shape, request.dtype, request.usable, now_us, now_us)
        self._log.append(call)
        return _Timed(call)

    def close(self) -> None:
        # The other ranks may be waiting for this one, and so could never hand in their logs.
        if isinstance(sys.exception() or getattr(sys, "last_value", None), Exception):
            print(
                f"swot: {self._path}: not written, since rank {self.rank} failed", file=sys.stderr
            )
            return
        logs = [_LOG.validate_json(log) for log in self._collect(_LOG.dump_json(self._log))]
        if self.rank:
            return
        job, note = recorded_job(logs, self._fabric, keep_all=self._keep_all)
        if job:
            write(self._path, job.model_dump_json(exclude_unset=True, indent=1) + "\n")
        print(f"swot: {self._path}: {note}", file=sys.stderr)


def _now_us() -> float:
    return time.monotonic() * 1e6
