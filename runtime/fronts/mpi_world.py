"""Ties a session to the life of an MPI program."""

import atexit
import sys
import time
from concurrent.futures import Future
from threading import Thread

import numpy as np
from mpi4py import MPI

from ..shim.environment import open_session
from ..sources import Connect
from .mpi_comm import Comm

_TIME_TO_REPORT_S = 1.0
_TIME_TO_END_S = 5.0


def open_world(connect: Connect) -> Comm:
    everyone = MPI.COMM_WORLD
    session = open_session(everyone.rank, everyone.size, connect, _collect)
    run: Future[None] = Future()

    def abort_after(delay_s: float) -> None:
        # A rank inside one of MPI's own calls can be reached in no other way.
        time.sleep(delay_s)
        print(f"swot: {run.exception()}", file=sys.stderr, flush=True)
        everyone.Abort(1)

    def on_end(_: object) -> None:
        if not run.cancelled():
            Thread(target=abort_after, args=(_TIME_TO_END_S,), daemon=True).start()

    def close(*_: object) -> None:
        if run.cancelled():
            return
        if not run.cancel():
            abort_after(_TIME_TO_REPORT_S)
        session.close()

    run.add_done_callback(on_end)
    session.guard(run)
    atexit.register(close)
    # MPI frees the attributes of COMM_SELF first of all, should the program call Finalize itself.
    MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=close), True)
    return Comm.over(everyone, session, "world")


def _collect(log: bytes) -> list[bytes]:
    everyone = MPI.COMM_WORLD
    sizes = np.zeros(everyone.size, np.int64)
    everyone.Gather(np.array(len(log), np.int64), sizes)
    logs = np.empty(sizes.sum(), np.uint8)
    everyone.Gatherv(np.frombuffer(log, np.uint8), [logs, sizes.tolist()])
    return [] if everyone.rank else [own.tobytes() for own in np.split(logs, sizes.cumsum()[:-1])]
