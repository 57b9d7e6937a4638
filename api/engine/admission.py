"""What a child does before a job or a sweep is stored: read it, and hold it to the limits."""

import hashlib
import json
from dataclasses import asdict, replace

from ...models.errors import InputError
from ...models.job import Job
from ...models.quantities import format_duration
from ...models.sweep import Point, Sweep
from ...optimizer.reports.text import headline
from ...optimizer.size import check_size
from ..problems import Refusal, mebibytes
from ..store.rows import NewJob
from .bodies import read_input
from .wire import Message

# A point's values are part of its status, of which the server lists a thousand at once.
_POINT_VALUES_KIB = 64


def check_job(request: Message) -> Message:
    job = read_input(Job, request.body, request.head["syntax"])
    new = _admit(job, request.head["solved_by"], request.head["max_time_limit"])
    return Message({"job": asdict(new)})


def check_sweep(request: Message) -> Message:
    limits = request.head
    sweep = read_input(Sweep, request.body, limits["syntax"])
    if sweep.count > limits["max_points"]:
        cause = f"{sweep.count} points are more than this service's limit of {limits['max_points']}"
        raise Refusal.of_field("invalid-input", "vary", cause)
    points, room = [], limits["max_bytes"]
    for point in sweep.points():
        if (values_bytes := len(json.dumps(point.values))) > _POINT_VALUES_KIB * 1024:
            cause = f"a point's values are above the limit of {_POINT_VALUES_KIB} KiB"
            raise Refusal.of_field("too-large", "vary", f"{cause}; submit such jobs one by one")
        new = _admit_point(point, limits["max_time_limit"])
        if (room := room - len(new.text) - values_bytes) < 0:
            limit = mebibytes(limits["max_bytes"])
            raise Refusal("too-large", f"the sweep's jobs come to more than the limit of {limit}")
        points.append(asdict(new))
    text = sweep.model_dump_json(exclude_unset=True)
    described = {"text": text, "fingerprint": _fingerprint(text), "held_fixed": sweep.held_fixed}
    return Message({"sweep": described, "points": points})


def _admit(job: Job, task: str, max_time_limit: float) -> NewJob:
    time_limit = job.solver.time_limit or 0.0
    if time_limit > max_time_limit:
        cause = f"is above this service's limit of {format_duration(max_time_limit)}"
        raise Refusal.of_field("invalid-input", "solver.time_limit", cause)
    check_size(job)
    # Spelling, key order and syntax are gone from this text. Defaults left unsaid still are.
    text = job.model_dump_json(exclude_unset=True)
    return NewJob(task, text, _fingerprint(task + text), headline(job), time_limit / 1e6)


def _admit_point(point: Point, max_time_limit: float) -> NewJob:
    error = point.error
    if point.job:
        try:
            return replace(_admit(point.job, "solve", max_time_limit), point=point.values)
        except (InputError, Refusal) as fault:
            error = str(fault)
    return NewJob(point=point.values, error=error)


def _fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
