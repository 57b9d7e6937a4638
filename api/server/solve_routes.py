"""Solving within a request."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect

from ...models.job import Job
from ...models.schedule import Schedule
from ..engine.wire import Message
from ..problems import Refusal
from .inputs import Compare, caller, checked_job
from .openapi import described
from .responses import JSON, solve_time_header, stored_response

router = APIRouter(tags=["solve"])

_ADVICE = "POST it to /v1/jobs instead"


@router.post("/v1/check", **described(Job, takes=Job))
async def check_job(request: Request) -> Response:
    """Check a job without solving it, and answer with the job as it was understood."""
    return Response((await checked_job(request, compare=False)).text, media_type=JSON)


@router.post("/v1/solve", **described(Schedule, takes=Job))
async def solve(request: Request, compare: Compare = False) -> Response:
    """Solve a quick job and answer with its schedule. Nothing is stored."""
    service, owner = caller(request)
    job, limit_s = await checked_job(request, compare), service.settings.max_request_time / 1e6
    with suppress(Refusal):  # solving needs no store
        if service.keeper.healthy and (
            known := await service.store(service.jobs.equal_result, owner, job.fingerprint)
        ):
            headers = solve_time_header(known.best.solve_time_s)
            return stored_response(request, known.gzipped_json, headers)
    if job.time_limit_s >= limit_s:
        cause = f"must be under {limit_s:g} s here; {_ADVICE}"
        raise Refusal.of_field("not-quick", "solver.time_limit", cause)

    task = Message({"task": job.task}, job.text.encode())
    work = asyncio.create_task(service.solves.run(owner, task))
    hang_up = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((work, hang_up), return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise ClientDisconnect
        head, schedule = work.result()
    except Refusal as refusal:
        if refusal.kind == "out-of-time":
            raise Refusal("not-quick", f"not solved within {limit_s:g} s; {_ADVICE}") from None
        raise
    finally:
        work.cancel()
        hang_up.cancel()
    return Response(schedule, 200, solve_time_header(head["best"]["solve_time_s"]), JSON)
