"""Processes are killed and frozen, and stores fill up and vanish. No accepted job may be lost."""

import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from service_process import (
    Swot,
    cpu_seconds_until_dead,
    is_alive,
    kill_under_load,
    long_job,
    small_job,
    until,
)

import swot
from swot.api.client import JobFailedError


def running(server, client, job):
    """The id of a job that has a first schedule, and the child that is solving it."""
    job_id = client.submit(job).id
    until(lambda: client.status(job_id).best)
    return job_id, server.only_solver()


def test_kill_9_under_load_loses_no_job_and_leaves_no_solver(tmp_path, database_url):
    accepted, _ = kill_under_load(tmp_path, database_url, rounds=2, random=random.Random(1))
    assert accepted >= 4


def test_cancel_frees_the_core_within_a_second(server, client):
    job_id, solver = running(server, client, long_job())
    with ThreadPoolExecutor() as threads:
        used = threads.submit(cpu_seconds_until_dead, solver)
        client.cancel(job_id)
    assert used.result() < 1


def test_cancelling_jobs_just_as_they_are_taken_logs_no_error(tmp_path, database_url):
    with Swot(tmp_path, database_url=database_url) as server, server.client() as client:
        client.wait(client.submit(small_job()).id)
        for _ in range(40):
            client.cancel(client.submit(small_job()).id)
        swot.verify(client.wait(client.submit(small_job()).id))
        assert not [event for event in server.events() if event["level"] == "error"]


def test_a_solver_that_keeps_dying_fails_its_own_job_only(server, client):
    bystander, spared = running(server, client, long_job())
    job_id = client.submit(long_job()).id
    until(lambda: client.status(job_id).best)
    while not client.status(job_id).finished:
        for victim in [child for child in server.solving() if child != spared][:1]:
            victim.kill()
    with pytest.raises(JobFailedError, match="died"):
        client.wait(job_id)
    swot.verify(client.schedule(job_id))
    assert is_alive(spared)
    assert client.cancel(bystander).state == "cancelled"
    assert sum(event["event"] == "solver restarted" for event in server.events()) == 2


def test_limits_on_memory_and_time_stop_a_solve_and_nothing_else(tmp_path):
    huge = small_job(algorithm="ring", size="64 GiB")  # two million pieces
    huge["fabric"] |= {"nodes": 16384, "switches": 64}
    with Swot(tmp_path, max_memory="256 MiB", max_request_time="1 s") as server:
        with pytest.raises(JobFailedError, match="memory"):
            server.client().solve(huge)
        swot.verify(server.client().solve(small_job()))
    with Swot(tmp_path, max_request_time="1 s", max_solve_time="1.5 s") as server:
        # Too slow for a request, so the client stores it, and then too slow for that.
        with pytest.raises(JobFailedError, match=r"limit of 1\.5 s"):
            server.client().solve(huge)
        swot.verify(server.client().solve(small_job()))


def test_workers_share_a_database_and_take_over_from_the_dead_and_the_frozen(tmp_path, postgres):
    shared = {"database_url": postgres.new_database(), "takeover_time": "2 s"}
    with ThreadPoolExecutor() as threads:  # at once, so that they race to make the tables
        starting = threads.submit(Swot, tmp_path, "--no-worker", **shared)
        with Swot(tmp_path, command="worker", **shared) as first, starting.result() as server:
            client = server.client()
            job_id, solver = running(first, client, long_job())
            with Swot(tmp_path, command="worker", **shared) as second:
                swot.verify(client.wait(client.submit(small_job()).id))
                until(lambda: client.health().workers == 2)
                assert client.status(job_id).attempts == 1

                first.process.send_signal(signal.SIGSTOP)
                until(lambda: client.status(job_id).attempts == 2)
                first.process.send_signal(signal.SIGCONT)
                cancelled = client.cancel(job_id)
                until(lambda: not is_alive(solver))
                assert client.status(job_id) == cancelled

                job_ids = [client.submit(long_job(2)).id for _ in range(2)]
                until(lambda: len(client.jobs(state="running").jobs) == 2)
                children = second.kill()
            until(lambda: not any(map(is_alive, children)), seconds=5)
            for job_id in job_ids:
                swot.verify(client.wait(job_id, timeout_s=60))
            assert sorted(client.status(job_id).attempts for job_id in job_ids) == [1, 2]


def test_sigterm_answers_waiters_and_hands_the_job_on_at_once(tmp_path):
    patient = {"takeover_time": "10 min"}
    with Swot(tmp_path, **patient) as server, ThreadPoolExecutor() as threads:
        job_id = server.client().submit(long_job()).id
        best = until(lambda: server.client().status(job_id).best)
        waiter = threads.submit(server.http().get, f"/v1/jobs/{job_id}?wait=60")
        children = until(server.solving) and server.children()
        server.process.terminate()
        assert waiter.result(timeout=10).json()["state"] == "running"
        assert server.process.wait(timeout=20) == 0
        assert not any(map(is_alive, children))
        assert {event["level"] for event in server.events()} == {"info"}
    with Swot(tmp_path, **patient) as server, server.client() as client:
        until(lambda: client.status(job_id).attempts == 2)
        assert client.cancel(job_id).best.completion_time_us <= best.completion_time_us


def test_a_lost_database_gives_503_and_its_jobs_finish_afterwards(tmp_path, postgres):
    with Swot(tmp_path, database_url=postgres.new_database(), takeover_time="2 s") as server:
        http, client = server.http(), server.client()
        job_ids = [client.submit(job).id for job in (long_job(1), small_job())]
        until(lambda: client.status(job_ids[0]).state == "running")
        postgres.crash()
        try:
            refused = http.post("/v1/jobs", json=small_job())
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert "127.0.0.1" not in refused.text
            assert http.get(f"/v1/jobs/{job_ids[0]}").status_code == 503
            assert http.get("/healthz").status_code == 503
            assert "swot_store_up 0.0" in http.get("/metrics").text
            assert http.post("/v1/solve", json=small_job()).status_code == 200
            until(lambda: not server.solving())  # the result now has nowhere to go
        finally:
            postgres.start()
        for job_id in job_ids:
            swot.verify(client.wait(job_id, timeout_s=60))
        assert [job.attempts for job in client.jobs().jobs] == [1, 1]
        until(lambda: http.get("/healthz").status_code == 200)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("may not mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_gives_503_and_loses_nothing(tmp_path, small_disk):
    store = small_disk / "jobs.sqlite"
    with Swot(tmp_path, database_url=f"sqlite:///{store}", takeover_time="2 s") as server:
        http, client, accepted = server.http(), server.client(), []
        space = os.statvfs(small_disk)
        (small_disk / "filler").write_bytes(bytes(space.f_bavail * space.f_frsize - 400_000))
        while (response := http.post("/v1/jobs", json=small_job())).status_code == 202:
            accepted.append(response.json()["id"])
        assert accepted and response.status_code == 503
        until(lambda: http.get("/healthz").status_code == 503)
        assert http.get(f"/v1/jobs/{accepted[0]}").status_code == 200
        time.sleep(1)
        (small_disk / "filler").unlink()
        for job_id in accepted:
            swot.verify(client.wait(job_id, timeout_s=60))
        assert len(client.jobs(limit=1000).jobs) == len(accepted)
        until(lambda: http.get("/healthz").status_code == 200)

        store.unlink()
        assert http.post("/v1/jobs", json=small_job()).status_code == 503
