"""A schedule in the JSON trace event format, which ui.perfetto.dev opens."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ...models.schedule import Event, Schedule
from .text import headline, label
from .tracks import Phase, lanes, phases, tracks

_COLLECTIVES, _FABRIC = 1, 2


def perfetto(schedule: Schedule) -> str:
    events = ",\n".join(map(json.JSONEncoder(separators=(",", ":")).encode, _events(schedule)))
    return f'{{"displayTimeUnit":"ns","traceEvents":[\n{events}\n]}}\n'


def _events(schedule: Schedule) -> Iterator[dict[str, Any]]:
    for process, name in ((_COLLECTIVES, headline(schedule.job)), (_FABRIC, "fabric")):
        yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}}
    spans = phases(schedule)
    rows: list[tuple[int, str, Sequence[Event] | Sequence[Phase]]] = [
        (_COLLECTIVES, "compute", [span for span in spans if span.computing]),
        (_COLLECTIVES, "collectives", [span for span in spans if not span.computing]),
        *((_FABRIC, track.name, track.events) for track in tracks(schedule)),
    ]
    # Slices on one thread must nest, so spans that overlap go to threads of their own.
    first_thread = _FABRIC + 1
    for process, name, row in rows:
        lane_of = lanes(row)
        count = max(lane_of, default=-1) + 1
        for lane in range(count):
            thread = {"ph": "M", "pid": process, "tid": first_thread + lane}
            title = f"{name}, lane {lane}" if count > 1 else name
            yield thread | {"name": "thread_name", "args": {"name": title}}
            yield thread | {"name": "thread_sort_index", "args": {"sort_index": thread["tid"]}}
        for index, lane in enumerate(lane_of):
            # Perfetto counts whole nanoseconds. Rounding both ends keeps neighbours apart.
            start, end = round(row[index].start_us, 3), round(row[index].end_us, 3)
            place = {"ph": "X", "pid": process, "tid": first_thread + lane}
            yield place | {"ts": start, "dur": round(end - start, 3)} | _slice(schedule, row[index])
        first_thread += count


def _slice(schedule: Schedule, span: Event | Phase) -> dict[str, Any]:
    if isinstance(span, Phase):
        name = "compute" if span.computing else label(schedule.job.collectives[span.collective])
        algorithm = None if span.computing else schedule.collectives[span.collective].algorithm
        details = {"collective": span.collective} | ({"algorithm": algorithm} if algorithm else {})
        return {"name": name, "cat": "collective", "args": details}
    if span.type == "reconfigure":
        return {"name": "reconfigure", "cat": span.type, "args": {"circuit": span.circuit}}
    step = schedule.steps[span.step]
    return {
        "name": f"step {span.step}",
        "cat": span.type,
        "args": {"bytes": span.bytes, "circuit": step.circuit, "collective": step.collective},
    }
