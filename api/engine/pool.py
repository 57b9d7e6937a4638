"""Warm child processes. A child does one task at a time, and is killed to stop it."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe

from ..logs import log
from ..problems import Refusal, mebibytes
from ..settings import CORES
from .wire import Message, receive, send

_TICK_S = 0.05
_START_S = 120
_MOST_IDLE = CORES + 2
_SECRETS = ("SWOT_API_KEY", "SWOT_DATABASE_URL", "PGPASSWORD")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class StoppedError(Exception):
    """The task was stopped on request."""


class ChildDiedError(Refusal):
    def __init__(self, code: int) -> None:
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        super().__init__("crashed", f"the solver's process died: {how}")


class _Child:
    def __init__(self, memory_bytes: int) -> None:
        self.connection, theirs = Pipe()
        arguments = map(str, (theirs.fileno(), memory_bytes))
        # Nothing is ever written to its standard input, whose end tells it that we have died.
        self.process = subprocess.Popen(
            [sys.executable, "-Pm", f"{__package__}.child", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            process_group=0,
            env={k: v for k, v in os.environ.items() if not k.startswith(_SECRETS)} | _ONE_THREAD,
        )
        theirs.close()
        self.warm = False

    def receive(self, deadline: float, should_stop: Callable[[], bool]) -> Message:
        while not should_stop():
            if time.monotonic() > deadline:
                raise TimeoutError
            if self.connection.poll(_TICK_S):
                return receive(self.connection)
        raise StoppedError

    def kill(self) -> int:
        """Its whole group, as an outside solver is a process of its own."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.connection.close()
        self.process.communicate()
        return self.process.returncode


class Pool:
    """Callers limit how many tasks run at once; the pool keeps one child ready beyond those."""

    def __init__(self, memory_bytes: int) -> None:
        self._memory_bytes = memory_bytes
        self._lock, self._closed = threading.Lock(), False
        self._idle = [_Child(memory_bytes)]

    def run(
        self,
        request: Message,
        limit_s: float,
        should_stop: Callable[[], bool],
        on_progress: Callable[[Message], None] | None = None,
    ) -> Message:
        """Raises the task's Refusal, StoppedError or ChildDiedError."""

        def stopping() -> bool:
            return self._closed or should_stop()

        child, reusable = self._take(), False
        try:
            if not child.warm:
                child.receive(time.monotonic() + _START_S, stopping)
                child.warm = True
            deadline = time.monotonic() + limit_s
            send(child.connection, request)
            while (reply := child.receive(deadline, stopping)).head.get("progress"):
                if on_progress:
                    on_progress(reply)
            reusable = not reply.head["worn"]
        except TimeoutError:
            raise Refusal("out-of-time", f"stopped at the limit of {limit_s:g} s") from None
        except (EOFError, OSError):
            raise self._cause_of_death(child.kill()) from None
        finally:
            self._give_back(child, reusable)
        if traceback := reply.head.get("traceback"):
            log("task failed", logging.ERROR, task=request.head["task"], traceback=traceback)
        if refusal := reply.head.get("refusal"):
            raise Refusal(*refusal)
        return reply

    def close(self) -> None:
        with self._lock:
            idle, self._idle, self._closed = self._idle, [], True
        for child in idle:
            child.kill()

    def _cause_of_death(self, code: int) -> Refusal:
        if code == -signal.SIGABRT:  # how compiled code ends when it is refused memory
            limit = mebibytes(self._memory_bytes)
            return Refusal("out-of-memory", f"aborted, most likely at the memory limit of {limit}")
        return ChildDiedError(code)

    def _take(self) -> _Child:
        with self._lock:
            if self._closed:
                raise StoppedError
            try:
                while True:
                    # Two, so that one is left over and warms up before it is needed.
                    while len(self._idle) < 2:
                        self._idle.insert(0, _Child(self._memory_bytes))
                    child = self._idle.pop()
                    if child.process.poll() is None:
                        return child
                    child.kill()
            except OSError as error:
                raise Refusal("unavailable", f"cannot start a solver: {error.strerror}") from None

    def _give_back(self, child: _Child, reusable: bool) -> None:
        surplus = [child]
        with self._lock:
            if reusable and not self._closed:
                self._idle.append(child)
                surplus, self._idle = self._idle[:-_MOST_IDLE], self._idle[-_MOST_IDLE:]
        for unwanted in surplus:
            unwanted.kill()
