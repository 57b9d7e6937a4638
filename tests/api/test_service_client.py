import asyncio
import inspect
import subprocess
import sys

import httpx
import pytest
from service_process import long_job, small_job

import swot
from swot.api import client as errors


class Unreliable(httpx.HTTPTransport):
    """Delivers every request to the real server, and spoils the first answers."""

    def __init__(self, *spoilers):
        super().__init__()
        self.spoilers = list(spoilers)

    def handle_request(self, request):
        response = super().handle_request(request)
        if not self.spoilers:
            return response
        response.close()
        if isinstance(spoiler := self.spoilers.pop(0), Exception):
            raise spoiler
        return httpx.Response(spoiler, text="<html>a proxy's page</html>")


def test_solve_matches_the_library_and_has_a_solve_time(client):
    job = swot.Job.model_validate(small_job())
    schedule = client.solve(job)
    assert schedule == swot.solve(job)
    assert schedule.solve_time_s > 0
    client.verify(schedule)
    assert client.shim_plan(schedule, 2) == swot.shim_plan(schedule, 2)
    assert client.controller_plan(schedule) == swot.controller_plan(schedule)


def test_compare_matches_the_library(client):
    job = swot.Job.model_validate(small_job(algorithm="auto"))
    assert client.compare(job) == swot.compare(job)


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, ZeroDivisionError])
def test_a_long_solve_reports_progress_and_leaving_it_cancels_it(client, error):
    def interrupt(schedule):
        swot.verify(schedule)
        raise error

    with pytest.raises(error):
        client.solve(long_job(), on_progress=interrupt)
    [job] = client.jobs(limit=1).jobs
    assert job.state == "cancelled"
    assert client.schedule(job.id).digest == job.best.digest
    with pytest.raises(errors.JobCancelledError):
        client.wait(job.id)


def test_a_wait_can_time_out_and_leave_the_job_running(client):
    job_id = client.submit(long_job()).id
    with pytest.raises(errors.WaitTimeoutError):
        client.wait(job_id, timeout_s=0.1)
    assert not client.status(job_id).finished
    client.delete(job_id)
    client.delete(job_id)
    with pytest.raises(errors.NotFoundError):
        client.status(job_id)


def test_a_retry_after_a_lost_answer_stores_one_job(server, client):
    marker = client.submit(small_job()).id
    transport = Unreliable(httpx.ReadError("reset"), 502)
    job_id = server.client(transport=transport).submit(small_job()).id
    assert not transport.spoilers
    assert [job.id for job in client.jobs(limit=2).jobs] == [job_id, marker]


@pytest.mark.parametrize("spoiler", [httpx.ReadTimeout("timed out"), 504])
def test_a_solve_that_outlasts_a_timeout_is_stored_rather_than_begun_again(server, client, spoiler):
    job = small_job()
    schedule = server.client(transport=Unreliable(spoiler)).solve(job)
    assert [stored.best.digest for stored in client.jobs(limit=1).jobs] == [schedule.digest]


def test_further_headers_go_along_with_the_key(strict_server):
    assert strict_server.client("slow", headers={"Host": "swot.example"}).jobs().next is None
    with pytest.raises(errors.UnauthorizedError, match="Host"):
        strict_server.client("slow", headers={"Host": "elsewhere.example"}).jobs()


def test_retries_end(server):
    transport = Unreliable(503, 503, 503)
    with pytest.raises(errors.UnavailableError, match="503"):
        server.client(transport=transport, retries=1).health()
    assert transport.spoilers == [503]


def test_errors_are_those_of_the_library(client, strict_server):
    with pytest.raises(swot.InputError, match=r"collectives\[0\]\.size"):
        client.solve(small_job(size="3 parsecs"))
    with pytest.raises(swot.InputError, match="time_limit") as refused:
        client.solve(long_job(7200))
    assert refused.value.problem.status == 422
    schedule = client.solve(small_job())
    with pytest.raises(swot.InvalidScheduleError):
        client.verify(schedule.model_copy(update={"completion_time_us": 1.0}))
    with pytest.raises(errors.UnauthorizedError):
        strict_server.client("wrong").jobs()
    with pytest.raises(swot.InputError, match="no id"):
        client.delete("../sweeps/1")
    with pytest.raises(swot.InputError, match="no HTTP address"):
        swot.Client("ftp://127.0.0.1")


def test_the_async_client_solves_at_once_and_cancels_with_its_task(server):
    async def main():
        async with swot.AsyncClient(server.url) as client:
            jobs = [small_job() for _ in range(4)]
            schedules = await asyncio.gather(*map(client.solve, jobs))
            assert [s.job for s in schedules] == [swot.Job.model_validate(job) for job in jobs]
            task = asyncio.create_task(client.solve(long_job(), lambda _: task.cancel()))
            with pytest.raises(asyncio.CancelledError):
                await task
            assert (await client.jobs(limit=1)).jobs[0].state == "cancelled"
            seen = []
            sweep = await client.sweep({"job": jobs[0], "vary": {"nodes": [4, 6]}}, seen.append)
            assert [point.state for point in sweep.points] == ["succeeded"] * 2
            assert seen[-1] == sweep

    asyncio.run(main())


def test_the_two_clients_have_the_same_calls():
    def calls(client):
        return {n for n, _ in inspect.getmembers(client, inspect.isfunction) if n[0] != "_"}

    assert calls(swot.Client) - {"close"} == calls(swot.AsyncClient) - {"aclose"}


def test_the_client_loads_neither_solver_nor_server():
    code = "import sys, swot; swot.Client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-Pc", code], text=True).split()
    assert not {"ortools", "fastapi", "dbos", "sqlalchemy", "swot.optimizer"} & set(loaded)
