"""Sweeps."""

from fastapi import APIRouter, Request, Response

from ...models.sweep import Sweep
from ..engine.wire import Message
from ..replies import JobStatus, SweepStatus
from ..store.rows import NewJob, NewSweep
from .inputs import After, Id, RequestKey, Wait, caller, check
from .openapi import described
from .responses import file_response, json_response

router = APIRouter(tags=["sweeps"])


@router.post("/v1/sweeps", **described(SweepStatus, takes=Sweep, status=202))
async def submit_sweep(request: Request, key: RequestKey = None) -> Response:
    """Store a job for each point. A point that makes no valid job fails alone."""
    service, owner = caller(request)
    settings = service.settings
    limits = {"max_points": settings.max_sweep_points, "max_bytes": 2 * settings.max_job_size}
    reply = await check(request, "check sweep", **limits)
    sweep = NewSweep(**reply["sweep"], points=[NewJob(**point) for point in reply["points"]])
    status = await service.store(service.sweeps.add, owner, sweep, key)
    return json_response(status, 202, location=f"/v1/sweeps/{status.id}")


@router.get("/v1/sweeps/{id}", **described(SweepStatus))
async def get_sweep(request: Request, id: Id, wait: Wait = 0, after: After = None) -> Response:
    """Every point's values, state and figures."""
    service, owner = caller(request)
    await service.wait(service.sweeps, owner, id, wait, after)
    return json_response(await service.store(service.sweeps.status, owner, id))


@router.get("/v1/sweeps/{id}/table.csv", **described("csv"))
async def get_table(request: Request, id: Id) -> Response:
    """The finished points as CSV."""
    return await _report(request, id, "csv")


@router.get("/v1/sweeps/{id}/plot.svg", **described("svg"))
async def get_plot(request: Request, id: Id) -> Response:
    """The finished points' times against the first field."""
    return await _report(request, id, "svg")


@router.post("/v1/sweeps/{id}/cancel", **described(SweepStatus))
async def cancel_sweep(request: Request, id: Id) -> Response:
    """Cancel the points that have not finished."""
    service, owner = caller(request)
    return json_response(await service.store(service.sweeps.cancel, owner, id))


@router.delete("/v1/sweeps/{id}", **described(None, status=204))
async def delete_sweep(request: Request, id: Id) -> Response:
    """Forget a sweep and its jobs."""
    service, owner = caller(request)
    await service.store(service.sweeps.delete, owner, id)
    return Response(status_code=204)


async def _report(request: Request, sweep_id: str, file_format: str) -> Response:
    service, owner = caller(request)
    async with service.derivations.place(owner) as run:  # first, so that waiters hold no sweep
        status = await service.store(service.sweeps.status, owner, sweep_id)
        outcomes = [_outcome(point) for point in status.points if point.finished]
        head = {"task": "report sweep", "format": file_format, "outcomes": outcomes}
        reply = await run(Message(head, await service.store(service.sweeps.input, owner, sweep_id)))
    return file_response(reply.body, file_format)


def _outcome(point: JobStatus) -> tuple[object, ...]:
    if point.best and point.state == "succeeded":
        return point.position, point.values, point.best.model_dump(exclude={"digest"}), None
    return point.position, point.values, {}, point.error.detail if point.error else point.state
