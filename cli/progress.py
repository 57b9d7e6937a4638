"""Progress of a long solve, on standard error."""

import sys
import threading
import time
from typing import Self

from ..models.quantities import format_duration
from ..models.schedule import Schedule

_SILENT_S = 1.0
_TICK_S = 0.5


class Progress:
    """Keeps the best schedule so far. A terminal gets one running line, a log a line per gain."""

    def __init__(self, *, quiet: bool = False) -> None:
        self.best: Schedule | None = None
        self._quiet = quiet
        self._began = time.monotonic()
        self._ended = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __call__(self, schedule: Schedule) -> None:
        self.best = schedule

    def __enter__(self) -> Self:
        if not self._quiet:
            self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._ticker.is_alive():
            self._ticker.join()

    def _tick(self) -> None:
        if self._ended.wait(_SILENT_S):
            return
        on_terminal, shown = sys.stderr.isatty(), ""
        while True:
            state = self._state()
            line = f"{time.monotonic() - self._began:.0f} s: {state}"
            if on_terminal:
                print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
            elif state != shown:
                print(line, file=sys.stderr, flush=True)
            shown = state
            if self._ended.wait(_TICK_S):
                break
        if on_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _state(self) -> str:
        best = self.best
        if best is None:
            return "solving"
        took, bound = format_duration(best.completion_time_us), format_duration(best.lower_bound_us)
        return f"best {took}, bound {bound}, gap {best.gap:.1%} (Ctrl-C keeps it)"
