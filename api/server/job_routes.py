"""Stored jobs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from ...models.job import Job
from ...models.schedule import Schedule
from ..replies import STATE_HEADER, JobPage, JobStatus, State
from .inputs import ID_PATTERN, After, Compare, Id, RequestKey, Wait, caller, checked_job
from .openapi import described
from .responses import json_response, solve_time_header, stored_response

router = APIRouter(tags=["jobs"])


@router.post("/v1/jobs", **described(JobStatus, takes=Job, status=202))
async def submit_job(
    request: Request, compare: Compare = False, key: RequestKey = None
) -> Response:
    """Store a job. Once this has answered, the job survives any crash."""
    service, owner = caller(request)
    status = await service.store(service.jobs.add, owner, await checked_job(request, compare), key)
    return json_response(status, 202, location=f"/v1/jobs/{status.id}")


@router.get("/v1/jobs", **described(JobPage))
async def list_jobs(
    request: Request,
    state: State | None = None,
    before: Annotated[str | None, Query(pattern=ID_PATTERN)] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> Response:
    """This key's jobs, newest first."""
    service, owner = caller(request)
    return json_response(await service.store(service.jobs.page, owner, state, before, limit))


@router.get("/v1/jobs/{id}", **described(JobStatus))
async def get_job(request: Request, id: Id, wait: Wait = 0, after: After = None) -> Response:
    """A job's state, and the time and bound of its best schedule so far."""
    service, owner = caller(request)
    await service.wait(service.jobs, owner, id, wait, after)
    return json_response(await service.store(service.jobs.status, owner, id))


@router.get("/v1/jobs/{id}/schedule", **described(Schedule))
async def get_schedule(request: Request, id: Id, wait: Wait = 0) -> Response:
    """The best schedule so far. The header `Swot-Job-State` says whether it is the last."""
    service, owner = caller(request)
    await service.wait(service.jobs, owner, id, wait, None)
    state, result = await service.store(service.jobs.result, owner, id)
    headers = {STATE_HEADER: state} | solve_time_header(result.best.solve_time_s)
    return stored_response(request, result.gzipped_json, headers)


@router.get("/v1/jobs/{id}/job", **described(Job))
async def get_input(request: Request, id: Id) -> Response:
    """The job as it was understood."""
    service, owner = caller(request)
    return stored_response(request, await service.store(service.jobs.input, owner, id), {})


@router.post("/v1/jobs/{id}/cancel", **described(JobStatus))
async def cancel_job(request: Request, id: Id) -> Response:
    """Stop a job and keep its best schedule so far. A finished job is left as it is."""
    service, owner = caller(request)
    return json_response(await service.store(service.jobs.cancel, owner, id))


@router.delete("/v1/jobs/{id}", **described(None, status=204))
async def delete_job(request: Request, id: Id) -> Response:
    """Stop a job and forget it."""
    service, owner = caller(request)
    await service.store(service.jobs.delete, owner, id)
    return Response(status_code=204)
