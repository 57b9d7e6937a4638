"""Every call of the client, written once. `Client` runs these same coroutines without a loop."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeAlias, TypeVar
from urllib.parse import quote
from uuid import uuid4

import httpx
from pydantic import BaseModel, ValidationError

from ...models.errors import InputError
from ...models.job import Job
from ...models.plans import ControllerPlan, ShimPlan
from ...models.schedule import Schedule
from ...models.sweep import Sweep
from ...models.wiring import Wiring
from ..replies import (
    SOLVE_TIME_HEADER,
    Export,
    Health,
    JobPage,
    JobStatus,
    State,
    SweepStatus,
    Verdict,
)
from .connection import Connection
from .errors import JobCancelledError, ServiceError, UnavailableError, WaitTimeoutError, error_for

AnyJob: TypeAlias = Job | Mapping[str, Any]
OnProgress: TypeAlias = Callable[[Schedule], object] | None
Model = TypeVar("Model", bound=BaseModel)
Status = TypeVar("Status", JobStatus, SweepStatus)

_LONG_POLL_S = 25.0


class AsyncClient(Connection):
    """Talks to `swot serve`. Where a call takes a `source`, that is a job's id or a schedule."""

    async def solve(self, job: AnyJob, on_progress: OnProgress = None) -> Schedule:
        """Solve a job of any length. `on_progress` gets each better schedule on the way.

        Interrupting the call, or an error in `on_progress`, cancels the job.
        """
        return await self._solve(job, on_progress, compare=False)

    async def compare(self, job: AnyJob) -> Schedule:
        """As `solve`, with every contending algorithm scheduled."""
        return await self._solve(job, None, compare=True)

    async def submit(
        self, job: AnyJob, *, idempotency_key: str | None = None, compare: bool = False
    ) -> JobStatus:
        """Store a job. A repeat with the same key returns the same job."""
        response = await self._create("/v1/jobs", _checked(Job, job), idempotency_key, compare)
        return _read(JobStatus, response)

    async def status(self, job_id: str) -> JobStatus:
        return _read(JobStatus, await self._request("GET", _path("jobs", job_id)))

    async def jobs(
        self, *, state: State | None = None, limit: int = 50, before: str | None = None
    ) -> JobPage:
        """A page of this key's jobs, newest first. Pass its `next` as `before` for the next one."""
        response = await self._request("GET", "/v1/jobs", state=state, limit=limit, before=before)
        return _read(JobPage, response)

    async def wait(
        self, job_id: str, on_progress: OnProgress = None, *, timeout_s: float | None = None
    ) -> Schedule:
        """The job's schedule once it has succeeded."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        revision, shown = -1, None
        while True:
            after = revision if on_progress else None
            status = await self._poll(JobStatus, _path("jobs", job_id), after, deadline)
            if status.state == "succeeded":
                return await self._schedule(job_id, self._outage_s)
            if status.error:
                raise error_for(status.error)
            if status.finished:
                raise JobCancelledError(f"job {job_id} was cancelled")
            if on_progress and status.best and status.best.digest != shown:
                schedule = await self._schedule(job_id, self._outage_s)
                shown = schedule.digest
                on_progress(schedule)
            revision = status.revision

    async def schedule(self, job_id: str) -> Schedule:
        """The job's best schedule so far, without waiting."""
        return await self._schedule(job_id, 0.0)

    async def cancel(self, job_id: str) -> JobStatus:
        """Stop a job. Its best schedule so far is kept."""
        return _read(JobStatus, await self._request("POST", f"{_path('jobs', job_id)}/cancel"))

    async def delete(self, job_id: str) -> None:
        """Stop a job and forget it. A job that is already gone is no error."""
        await self._delete(_path("jobs", job_id))

    async def verify(self, schedule: Schedule) -> None:
        """Raise InvalidScheduleError unless the service's verifier accepts the schedule."""
        _read(Verdict, await self._derive(schedule, "verify"))

    async def shim_plan(
        self, source: str | Schedule, rank: int, wiring: Wiring | None = None
    ) -> ShimPlan:
        return _read(ShimPlan, await self._derive(source, f"shim/{rank:d}", wiring))

    async def controller_plan(
        self, source: str | Schedule, wiring: Wiring | None = None
    ) -> ControllerPlan:
        return _read(ControllerPlan, await self._derive(source, "controller", wiring))

    async def export(self, source: str | Schedule, kind: Export) -> bytes:
        """A Gantt chart or a Perfetto trace, as the bytes of its file."""
        return (await self._derive(source, quote(kind, safe=""))).content

    async def sweep(
        self,
        sweep: Sweep | Mapping[str, Any],
        on_progress: Callable[[SweepStatus], object] | None = None,
    ) -> SweepStatus:
        """Solve every point of a sweep. Interrupting the call cancels what is left."""
        sweep_id = (await self.submit_sweep(sweep)).id
        async with _cancelled_if_left(self.cancel_sweep, sweep_id):
            return await self.wait_for_sweep(sweep_id, on_progress)

    async def submit_sweep(
        self, sweep: Sweep | Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> SweepStatus:
        response = await self._create("/v1/sweeps", _checked(Sweep, sweep), idempotency_key)
        return _read(SweepStatus, response)

    async def wait_for_sweep(
        self,
        sweep_id: str,
        on_progress: Callable[[SweepStatus], object] | None = None,
        *,
        timeout_s: float | None = None,
    ) -> SweepStatus:
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        revision = -1
        while True:
            after = revision if on_progress else None
            status = await self._poll(SweepStatus, _path("sweeps", sweep_id), after, deadline)
            if on_progress:
                on_progress(status)
            if status.finished:
                return status
            revision = status.revision
            # Each answer lists every point, so ask less often about a large sweep.
            await self._pause(0.1 + len(status.points) / 2000)

    async def cancel_sweep(self, sweep_id: str) -> SweepStatus:
        response = await self._request("POST", f"{_path('sweeps', sweep_id)}/cancel")
        return _read(SweepStatus, response)

    async def delete_sweep(self, sweep_id: str) -> None:
        await self._delete(_path("sweeps", sweep_id))

    async def health(self) -> Health:
        return _read(Health, await self._request("GET", "/healthz"))

    async def _solve(self, job: AnyJob, on_progress: OnProgress, compare: bool) -> Schedule:
        job = _checked(Job, job)
        if not job.solver.time_limit:
            text = job.model_dump_json(exclude_unset=True)
            try:
                # A second try would begin the work anew, and meet the same timeout or crowd.
                quick = self._request("POST", "/v1/solve", text, once=True, compare=compare or None)
                return _read_schedule(await quick)
            except ServiceError as error:
                too_slow = error.problem and error.problem.kind == "not-quick"
                if not too_slow and not isinstance(error, UnavailableError):
                    raise
        job_id = (await self.submit(job, compare=compare)).id
        async with _cancelled_if_left(self.cancel, job_id):
            return await self.wait(job_id, on_progress)

    async def _create(
        self, path: str, body: BaseModel, key: str | None, compare: bool = False
    ) -> httpx.Response:
        # The key makes a retry safe: the first try may have been stored, and its answer lost.
        headers = {"Idempotency-Key": quote(key or uuid4().hex)}
        text = body.model_dump_json(exclude_unset=True)
        return await self._request("POST", path, text, headers=headers, compare=compare or None)

    async def _poll(
        self, model: type[Status], path: str, after: int | None, deadline: float | None
    ) -> Status:
        left_s = float("inf") if deadline is None else max(deadline - time.monotonic(), 0)
        wait_s = round(min(_LONG_POLL_S, self._timeout_s / 2, left_s), 3)
        patience_s = min(self._outage_s, left_s)
        response = await self._request("GET", path, wait=wait_s, after=after, patience_s=patience_s)
        status = _read(model, response)
        if not status.finished and deadline is not None and time.monotonic() >= deadline:
            raise WaitTimeoutError(f"{status.id} is still {status.state}")
        return status

    async def _schedule(self, job_id: str, patience_s: float) -> Schedule:
        path = f"{_path('jobs', job_id)}/schedule"
        return _read_schedule(await self._request("GET", path, patience_s=patience_s))

    async def _delete(self, path: str) -> None:
        try:
            await self._request("DELETE", path)
        except ServiceError as error:
            if not error.problem or error.problem.kind != "not-found":
                raise

    async def _derive(
        self, source: str | Schedule, what: str, wiring: Wiring | None = None
    ) -> httpx.Response:
        cables = wiring.model_dump_json() if wiring else None
        if isinstance(source, str):
            path = f"{_path('jobs', source)}/{what}"
            return await self._request("POST" if cables else "GET", path, cables)
        body = source.model_dump_json()
        if cables:
            body = f'{{"schedule":{body},"wiring":{cables}}}'
        return await self._request("POST", f"/v1/{what}", body)


@asynccontextmanager
async def _cancelled_if_left(
    cancel: Callable[[str], Awaitable[object]], identifier: str
) -> AsyncIterator[None]:
    """The caller never learns the id, so nobody else would stop the work."""
    try:
        yield
    except (ServiceError, GeneratorExit):  # it has ended, or no request can be made
        raise
    except BaseException:
        with suppress(ServiceError):
            await cancel(identifier)
        raise


def _path(collection: str, identifier: str) -> str:
    if not identifier.isalnum():
        raise InputError(f"{identifier[:100]!r} is no id")
    return f"/v1/{collection}/{identifier}"


def _checked(model: type[Model], value: Model | Mapping[str, Any]) -> Model:
    try:
        return value if isinstance(value, model) else model.model_validate(value)
    except ValidationError as error:
        raise InputError.from_validation(error) from None


def _read(model: type[Model], response: httpx.Response) -> Model:
    try:
        return model.model_validate_json(response.content)
    except ValidationError as error:
        cause = InputError.from_validation(error)
        raise ServiceError(f"the server's answer is no {model.__name__}: {cause}") from None


def _read_schedule(response: httpx.Response) -> Schedule:
    seconds = response.headers.get(SOLVE_TIME_HEADER)
    update = {"solve_time_s": float(seconds) if seconds else None}
    return _read(Schedule, response).model_copy(update=update)
