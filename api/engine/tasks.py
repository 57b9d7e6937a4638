"""Everything that a child can be asked to do."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, TypeAlias

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from ...models.errors import InputError, InvalidScheduleError
from ...models.job import Job
from ...models.quantities import format_duration
from ...models.schedule import Schedule
from ...models.sweep import Point, Sweep
from ...optimizer import solve as solver
from ...optimizer.reports.text import headline
from ...optimizer.size import check_size
from ...optimizer.sweep import Outcome, figures_of
from ..problems import Refusal
from ..store.rows import NewJob
from .bodies import read_input, refusal_of
from .derive import derive
from .wire import Message

Report: TypeAlias = Callable[[Message], None]

_WARM_UP = b"""{
    "fabric": {"nodes": 4, "switches": 2, "bandwidth": "400G", "reconfiguration": "10 us"},
    "collectives": [{"kind": "allreduce", "size": "8 MB"}]}"""


def warm_up() -> None:
    """Load and build all that the first real task would have to."""
    schedule = do(Message({"task": "solve"}, _WARM_UP), print).body
    do(Message({"task": "derive", "what": "shim", "rank": 0}, schedule), print)


def do(request: Message, report: Report) -> Message:
    try:
        match request.head["task"]:
            case "solve" | "compare":
                return _solve(request, report)
            case "check job":
                return _check_job(request)
            case "check sweep":
                return _check_sweep(request)
            case "report sweep":
                return _report_sweep(request)
            case _:
                return derive(request)
    except ValidationError as error:
        refusal = refusal_of(error)
    except PydanticSerializationError:  # half a surrogate pair among a sweep's values
        refusal = Refusal("malformed", "body: holds text that is not valid Unicode")
    except InputError as error:
        refusal = Refusal("invalid-input", str(error))
    except InvalidScheduleError as error:
        if request.head["task"] != "derive":  # the fault is the solver's, not the caller's
            raise
        refusal = Refusal("invalid-schedule", str(error))
    except Refusal as error:
        refusal = error
    return Message({"refusal": [refusal.kind, refusal.detail, refusal.faults]})


def _solve(request: Message, report: Report) -> Message:
    job, began = Job.model_validate_json(request.body), time.perf_counter()

    def message(schedule: Schedule, **head: Any) -> Message:
        timing = {"solve_time_s": time.perf_counter() - began}
        best = figures_of(schedule) | timing | {"digest": schedule.digest}
        return Message({"best": best, **head}, schedule.model_dump_json().encode())

    def on_progress(schedule: Schedule) -> None:
        report(message(schedule, progress=True))

    if request.head["task"] == "compare":
        return message(solver.compare(job))
    wanted = request.head.get("progress")
    return message(solver.solve(job, on_progress=on_progress if wanted else None))


def _check_job(request: Message) -> Message:
    job = read_input(Job, request.body, request.head["syntax"])
    new = _admit(job, request.head["solved_by"], request.head["max_time_limit"])
    return Message({"job": asdict(new)})


def _admit(job: Job, task: str, max_time_limit: float) -> NewJob:
    time_limit = job.solver.time_limit or 0.0
    if time_limit > max_time_limit:
        cause = f"is above this service's limit of {format_duration(max_time_limit)}"
        raise Refusal(
            "invalid-input", f"solver.time_limit: {cause}", [("solver.time_limit", cause)]
        )
    check_size(job)
    # Spelling, key order and syntax are gone from this text. Defaults left unsaid still are.
    text = job.model_dump_json(exclude_unset=True)
    return NewJob(task, text, _fingerprint(task + text), headline(job), time_limit / 1e6)


def _check_sweep(request: Message) -> Message:
    limits = request.head
    sweep = read_input(Sweep, request.body, limits["syntax"])
    if sweep.count > limits["max_points"]:
        cause = f"{sweep.count} points are more than this service's limit of {limits['max_points']}"
        raise Refusal("invalid-input", f"vary: {cause}", [("vary", cause)])
    points, room = [], limits["max_bytes"]
    for point in sweep.points():
        points.append(asdict(_admit_point(point, limits["max_time_limit"])))
        if (room := room - len(points[-1]["text"]) - len(json.dumps(point.values))) < 0:
            limit = f"{limits['max_bytes'] / 2**20:g} MiB"
            raise Refusal("too-large", f"the sweep's jobs come to more than the limit of {limit}")
    text = sweep.model_dump_json(exclude_unset=True)
    described = {"text": text, "fingerprint": _fingerprint(text), "held_fixed": sweep.held_fixed}
    return Message({"sweep": described, "points": points})


def _admit_point(point: Point, max_time_limit: float) -> NewJob:
    error = point.error
    if point.job:
        try:
            return replace(_admit(point.job, "solve", max_time_limit), point=point.values)
        except (InputError, Refusal) as fault:
            error = str(fault)
    return NewJob(point=point.values, error=error)


def _report_sweep(request: Message) -> Message:
    sweep = Sweep.model_validate_json(request.body)
    outcomes = [Outcome(*outcome) for outcome in request.head["outcomes"]]
    if request.head["format"] == "csv":
        from ...optimizer.reports.sweep_table import sweep_csv

        return Message({}, sweep_csv(sweep, outcomes).encode())
    from ...optimizer.reports.sweep_plot import sweep_plot

    try:
        return Message({}, sweep_plot(sweep, outcomes, request.head["format"]))
    except OverflowError:
        raise InputError("vary: has a number that is too large to draw") from None


def _fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
