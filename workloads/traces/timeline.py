"""Tell a rank's compute time from the time that it spent waiting for communication."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from .calls import Moment

# Neighbouring kernels' timestamps overlap by a few microseconds even where the work does not.
_LEAST_OVERLAP_US = 10.0


class Span(NamedTuple):
    start_us: float
    end_us: float


class Timeline:
    """A rank waits for a collective from the end of the last compute that began before its end."""

    def __init__(self, whole: Span, compute: Iterable[Span], collectives: Iterable[Span]) -> None:
        self._whole = whole
        busy, waits = _union(compute), []
        for span in collectives:
            begun = bisect_left(busy, span.end_us, key=lambda other: other.start_us)
            idle_from = busy[begun - 1].end_us if begun else whole.start_us
            waits.append(Span(max(span.start_us, idle_from, whole.start_us), span.end_us))
        self._waits = _union(waits)
        self._waited_us = [0.0, *accumulate(end - start for start, end in self._waits)]

    def window(self, collective: Span) -> tuple[Moment, Moment]:
        """When a collective could start, and when its result was there to be used."""
        issued, needed = map(self._at, collective)
        if needed.compute_us - issued.compute_us < _LEAST_OVERLAP_US:
            needed = needed._replace(compute_us=issued.compute_us)
        return issued, needed

    def _at(self, time_us: float) -> Moment:
        time_us = max(time_us, self._whole.start_us)
        begun = bisect_right(self._waits, time_us, key=lambda wait: wait.start_us)
        still_to_wait = max(0.0, self._waits[begun - 1].end_us - time_us) if begun else 0.0
        waited = self._waited_us[begun] - still_to_wait
        return Moment(time_us, time_us - self._whole.start_us - waited)

    @property
    def end(self) -> Moment:
        return self._at(self._whole.end_us)


def _union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(span for span in spans if span.end_us > span.start_us):
        if merged and span.start_us <= merged[-1].end_us:
            merged[-1] = Span(merged[-1].start_us, max(merged[-1].end_us, span.end_us))
        else:
            merged.append(span)
    return merged
