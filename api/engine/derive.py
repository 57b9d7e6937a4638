"""What a child makes from a schedule: a verdict, plans, a chart or a trace."""

import gzip
import hashlib
from dataclasses import dataclass
from functools import cached_property

from ...models.schedule import Schedule
from ...models.wiring import Wiring
from ...optimizer.plans import ShimPlanner, controller_plan
from ...optimizer.verifier import verify
from ..replies import Verdict
from .bodies import read_input, read_schedule
from .wire import Message

_MOST_KEPT = 2


@dataclass
class _Loaded:
    schedule: Schedule
    wiring: Wiring | None

    @cached_property
    def planner(self) -> ShimPlanner:
        return ShimPlanner(self.schedule, self.wiring)


# Every rank asks about the same schedule, so the last few stay read and verified.
_kept: dict[tuple[str, str | None], _Loaded] = {}


def derive(request: Message) -> Message:
    """A stored schedule is named by its `digest`, and sent only after a reply of `missing`."""
    head, body = request
    key = (head.get("digest") or hashlib.sha256(body).hexdigest(), head.get("wiring"))
    loaded = _kept.pop(key, None)
    if not loaded and "digest" in head and not body:
        return Message({"missing": True})
    _kept[key] = loaded = loaded or _load(request)
    if len(_kept) > _MOST_KEPT:
        del _kept[next(iter(_kept))]
    return Message({}, _make(loaded, head["what"], head.get("rank", 0)))


def _load(request: Message) -> _Loaded:
    head, body = request
    if "digest" not in head:
        posted = read_schedule(body)
        verify(posted.schedule)
        return _Loaded(posted.schedule, posted.wiring)
    cables = head.get("wiring")
    wiring = None if cables is None else read_input(Wiring, cables.encode("latin-1"))
    return _Loaded(Schedule.model_validate_json(gzip.decompress(body)), wiring)


def _make(loaded: _Loaded, what: str, rank: int) -> bytes:
    schedule = loaded.schedule
    match what:
        case "shim":
            text = loaded.planner.plan(rank).model_dump_json()
        case "controller":
            text = controller_plan(schedule, loaded.wiring).model_dump_json()
        case "verify":
            took = schedule.completion_time_us
            verdict = Verdict(valid=True, digest=schedule.digest, completion_time_us=took)
            text = verdict.model_dump_json()
        case "perfetto":
            from ...optimizer.reports.perfetto import perfetto

            text = perfetto(schedule)
        case _:
            from ...optimizer.reports.gantt import gantt

            return gantt(schedule, what.removeprefix("gantt."))
    return text.encode()
