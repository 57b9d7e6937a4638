"""Everything that a child can be asked to do."""

import gzip
import time
from collections.abc import Callable
from typing import Any, TypeAlias

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from ...models.errors import InputError, InvalidScheduleError
from ...models.job import Job
from ...models.schedule import Schedule
from ...models.sweep import Sweep
from ...optimizer import solve as solver
from ...optimizer.sweep import Outcome, figures_of
from ..problems import Refusal
from .admission import check_job, check_sweep
from .bodies import refusal_of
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
                return check_job(request)
            case "check sweep":
                return check_sweep(request)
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


def _report_sweep(request: Message) -> Message:
    sweep = Sweep.model_validate_json(gzip.decompress(request.body))
    outcomes = [Outcome(*outcome) for outcome in request.head["outcomes"]]
    if request.head["format"] == "csv":
        from ...optimizer.reports.sweep_table import sweep_csv

        return Message({}, sweep_csv(sweep, outcomes).encode())
    from ...optimizer.reports.sweep_plot import sweep_plot

    try:
        return Message({}, sweep_plot(sweep, outcomes, request.head["format"]))
    except OverflowError:
        raise InputError("vary: has a number that is too large to draw") from None
