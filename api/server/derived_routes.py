"""Plans, charts and traces, of a stored job or of a posted schedule."""

from typing import Any, get_args

from fastapi import APIRouter, Request, Response

from ...models.plans import ControllerPlan, ShimPlan
from ...models.schedule import Schedule
from ...models.wiring import Wiring
from ..engine.wire import Message
from ..problems import Refusal
from ..replies import Export, Verdict
from ..store.jobs import no_schedule
from ..wired_schedule import WiredSchedule
from .inputs import Id, Rank, caller, read_body
from .openapi import described
from .responses import file_response

stored = APIRouter(tags=["plans and charts of a job"])
posted = APIRouter(tags=["plans and charts of a schedule"])

_EITHER = (Schedule, WiredSchedule)


@stored.get("/v1/jobs/{id}/shim/{rank}", **described(ShimPlan))
async def get_shim_plan(request: Request, id: Id, rank: Rank) -> Response:
    """One rank's plan. Only once the job has finished, so that all ranks get the same schedule."""
    return await _from_job(request, id, what="shim", rank=rank)


@stored.post("/v1/jobs/{id}/shim/{rank}", **described(ShimPlan, takes=Wiring))
async def get_wired_shim_plan(request: Request, id: Id, rank: Rank) -> Response:
    """One rank's plan, naming the cables that are posted."""
    return await _from_job(request, id, what="shim", rank=rank)


@stored.get("/v1/jobs/{id}/controller", **described(ControllerPlan))
async def get_controller_plan(request: Request, id: Id) -> Response:
    """The controller's plan, once the job has finished."""
    return await _from_job(request, id, what="controller")


@stored.post("/v1/jobs/{id}/controller", **described(ControllerPlan, takes=Wiring))
async def get_wired_controller_plan(request: Request, id: Id) -> Response:
    """The controller's plan, naming the cables that are posted."""
    return await _from_job(request, id, what="controller")


@posted.post("/v1/verify", **described(Verdict, takes=Schedule))
async def verify(request: Request) -> Response:
    """Check a schedule. An invalid one gets 422, with the rule that it breaks."""
    return await _from_body(request, what="verify")


@posted.post("/v1/shim/{rank}", **described(ShimPlan, takes=_EITHER))
async def make_shim_plan(request: Request, rank: Rank) -> Response:
    """Verify a schedule, and give one rank's plan."""
    return await _from_body(request, what="shim", rank=rank)


@posted.post("/v1/controller", **described(ControllerPlan, takes=_EITHER))
async def make_controller_plan(request: Request) -> Response:
    """Verify a schedule, and give the controller's plan."""
    return await _from_body(request, what="controller")


def _add_export(name: str) -> None:
    async def of_job(request: Request, id: Id) -> Response:
        return await _from_job(request, id, what=name)

    async def of_schedule(request: Request) -> Response:
        return await _from_body(request, what=name)

    file_format, word = name.partition(".")[2] or "json", name.replace(".", "_")
    stored.get(f"/v1/jobs/{{id}}/{name}", name=f"get_{word}", **described(file_format))(of_job)
    posted.post(f"/v1/{name}", name=f"make_{word}", **described(file_format, Schedule))(of_schedule)


for _name in get_args(Export):
    _add_export(_name)


async def _from_body(request: Request, **head: Any) -> Response:
    service, owner = caller(request)
    body = await read_body(request, service.settings.max_schedule_size)
    reply = await service.derivations.run(owner, Message({"task": "derive", **head}, body))
    return file_response(reply.body, head["what"])


async def _from_job(request: Request, job_id: str, **head: Any) -> Response:
    service, owner = caller(request)
    status = await service.store(service.jobs.status, owner, job_id)
    if not status.best:
        raise no_schedule(status)
    if not status.finished and head["what"] in ("shim", "controller"):
        raise Refusal("not-ready", "the schedule may still change; wait for the job, or cancel it")
    if request.method == "POST":
        head["wiring"] = (await read_body(request, service.settings.max_job_size)).decode("latin-1")
    head |= {"task": "derive", "digest": status.best.digest}
    # In one place, or all who wait would find the schedule missing, and each load a copy.
    async with service.derivations.place(owner) as run:
        reply = await run(Message(head))
        if reply.head.get("missing"):
            _, result = await service.store(service.jobs.result, owner, job_id)
            reply = await run(Message(head | {"digest": result.best.digest}, result.gzipped_json))
    return file_response(reply.body, head["what"])
