"""Requests that arrive together. The application runs in this process, to fix their order."""

import asyncio
import gzip
import tracemalloc
from unittest.mock import patch

import httpx
import pytest
from service_process import small_job

import swot
from swot.api.engine.engine import running_engine
from swot.api.replies import Best
from swot.api.server.app import create_app
from swot.api.server.service import Service
from swot.api.settings import CORES, Settings
from swot.api.store.rows import Result
from swot.api.store.runs import Runs
from swot.optimizer.sweep import figures_of

ANN, BOB = ({"Authorization": f"Bearer {key}"} for key in ("ann", "bob"))


@pytest.fixture
def service(tmp_path):
    settings = Settings(database_url=f"sqlite:///{tmp_path}/jobs.sqlite", api_keys="ann,bob")
    with running_engine(settings, solves_jobs=False) as engine:
        yield Service(settings, engine)


def http_of(app):
    transport = httpx.ASGITransport(app)
    return httpx.AsyncClient(transport=transport, base_url="http://localhost", headers=ANN)


async def stored(service, http, padding=0):
    """The path of a job that has been solved."""
    job = small_job()
    job_id = (await http.post("/v1/jobs", json=job)).json()["id"]
    schedule = swot.solve(swot.Job.model_validate(job))
    best = Best(**figures_of(schedule), digest=schedule.digest)
    text = schedule.model_dump_json().encode() + b" " * padding
    Runs(service.database).finish(job_id, Result(best, gzip.compress(text)))
    return f"/v1/jobs/{job_id}"


def test_one_keys_flood_of_solves_neither_turns_away_nor_holds_up_another(service):
    async def main():
        http, most = http_of(create_app(service, loopback=True)), 17 * CORES
        flood = [
            asyncio.create_task(http.post("/v1/solve", json=small_job() | {"solver": limit}))
            for limit in [{"time_limit": "50 ms", "gap": 0}] * 3 * most
        ]
        for reply in asyncio.as_completed(flood):
            if (await reply).status_code == 429:
                break
        assert (await http.post("/v1/solve", json=small_job(), headers=BOB)).status_code == 200
        assert not all(task.done() for task in flood)
        assert {reply.status_code for reply in await asyncio.gather(*flood)} == {200, 429}

    asyncio.run(main())


def test_ranks_that_ask_at_once_do_not_each_load_the_schedule(service):
    async def main():
        http = http_of(create_app(service, loopback=True))
        path = await stored(service, http)
        with patch.object(service.jobs, "result", wraps=service.jobs.result) as loads:
            replies = await asyncio.gather(*(http.get(f"{path}/shim/{n % 8}") for n in range(400)))
        assert [reply.json()["rank"] for reply in replies] == [n % 8 for n in range(400)]
        assert loads.call_count <= 2 * (CORES + 2)

    asyncio.run(main())


def test_a_caller_without_gzip_does_not_have_the_server_hold_a_whole_schedule(service):
    app, sizes = create_app(service, loopback=True), []

    async def discarding(scope, receive, send):
        async def count(message):
            sizes.append(len(message.get("body", b"")))
            await send(message | {"body": b""})

        await app(scope, receive, count)

    async def main():
        path = await stored(service, http_of(app), padding=2**26)
        tracemalloc.start()
        try:
            await http_of(discarding).get(f"{path}/schedule", headers={"Accept-Encoding": ""})
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert asyncio.run(main()) < 2**24
    assert sum(sizes) > 2**26
