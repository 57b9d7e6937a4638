"""The program of a child process: do tasks, within a memory limit, while the parent lives."""

import fcntl
import gc
import os
import resource
import signal
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

from .wire import Message, receive, send

# Memory is seldom handed back to the system, so a child that has grown past this is replaced.
_WORN_BYTES = 2**30


def main(descriptor: int, memory_bytes: int) -> None:
    _die_with_parent()
    # A service manager signals every process at once; the parent decides what stops, and when.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a stricter limit is already in force
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)

    from ..problems import mebibytes
    from . import tasks

    tasks.warm_up()
    # Schedules and plans are many small objects without cycles, so collecting often is wasted.
    gc.freeze()
    gc.set_threshold(50_000)
    worn_bytes = max(_WORN_BYTES, _peak_bytes())  # the peak starts at the parent's
    with suppress(EOFError, ConnectionError):
        send(connection, Message({}))
        while True:
            request = receive(connection)
            try:
                reply = tasks.do(request, lambda progress: send(connection, progress))
            except MemoryError:
                detail = f"needs more than the memory limit of {mebibytes(memory_bytes)}"
                reply = Message({"refusal": ["out-of-memory", detail], "worn": True})
            except Exception:
                refusal = ["crashed", "an unexpected error; the service's log has the details"]
                reply = Message({"refusal": refusal, "traceback": traceback.format_exc()})
            send(connection, Message({"worn": _peak_bytes() > worn_bytes} | reply.head, reply.body))
            del request, reply


def _die_with_parent() -> None:
    """Standard input ends when the parent does, however it went."""
    if sys.platform == "linux":  # the kernel kills the group, even while a solver holds the GIL
        fcntl.fcntl(0, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(0, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def _peak_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


if __name__ == "__main__":
    try:
        main(*map(int, sys.argv[1:]))
    except MemoryError:  # amid a message, so no reply can say so
        os.abort()
