"""What the service adds to a solve, and how much it can serve. Needs the `test` extra.

The load comes from this process, on the same cores as the service.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from statistics import median, quantiles

import httpx

import swot
from tests.service_process import Postgres, Swot, long_job, small_job, until

from .measuring import print_machine, print_table, seconds, warm_up

Row = Sequence[str]


def fetch_all(server: Swot, paths: Sequence[str], connections: int) -> None:
    """A bare HTTP client, so that the load costs the cores little."""
    url, waiting = httpx.URL(server.url), list(paths)

    async def fetch() -> None:
        reader, writer = await asyncio.open_connection(url.host, url.port)
        while waiting:
            headers = "Host: localhost\r\nAccept-Encoding: gzip"
            writer.write(f"GET {waiting.pop()} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
            assert head.startswith(b"HTTP/1.1 200"), body
        writer.close()

    async def fetch_together() -> None:
        await asyncio.gather(*(fetch() for _ in range(connections)))

    asyncio.run(fetch_together())


def overheads(server: Swot) -> Iterator[Row]:
    """Each way solves the same fresh job in turn, so that all meet the same noise."""
    http, client = server.http(), server.client()
    ways = {
        "local": lambda job: swot.solve(swot.Job.model_validate(job)),
        "`POST /v1/solve`": lambda job: http.post("/v1/solve", json=job).raise_for_status(),
        "a stored job, submit to schedule": lambda job: client.wait(client.submit(job).id),
    }
    until(lambda: client.solve(small_job()) and not server.solving())
    times: dict[str, list[float]] = {name: [] for name in ways}
    for job in (small_job() for _ in range(110)):
        for name, way in ways.items():
            time.sleep(0.01)
            times[name].append(seconds(way, job) * 1000)
    local = median(times.pop("local")[10:])
    for (name, taken), target in zip(times.items(), (10, 100), strict=True):
        added = f"{median(taken[10:]) - local:.1f} ms"
        yield f"Added to a solve of {local:.1f} ms by {name}", added, f"under {target} ms"


def stored_schedules(server: Swot) -> Iterator[Row]:
    client = server.client()
    job = long_job() | {"solver": {}}
    sweep = client.sweep({"job": job, "vary": {"latency": [f"{n} us" for n in range(10, 30)]}})
    paths = [f"/v1/jobs/{point.id}/schedule" for point in sweep.points] * 150
    size = len(server.http().get(paths[0]).content)
    rate = len(paths) / seconds(fetch_all, server, paths, 8)
    yield f"Stored schedules of {size / 1000:.0f} kB served", f"{rate:.0f} a second", "500"


def health(server: Swot) -> Iterator[Row]:
    http, client = server.http(), server.client()
    job_ids = [client.submit(long_job()).id for _ in range(2)]
    until(lambda: all(client.status(job_id).best for job_id in job_ids))
    times = []
    for _ in range(1000):
        times.append(seconds(lambda: http.get("/healthz").raise_for_status()) * 1000)
        time.sleep(0.005)
    assert all(client.cancel(job_id).state == "cancelled" for job_id in job_ids)
    yield (
        "`/healthz` at p99, two solves running",
        f"{quantiles(times, n=100)[98]:.1f} ms",
        "under 50 ms",
    )


def shim_plans(server: Swot, algorithms: Sequence[str]) -> Iterator[Row]:
    client = server.client()
    for algorithm in algorithms:
        job = small_job(algorithm=algorithm, size="256 MiB")
        job["fabric"] |= {"nodes": 1024, "switches": 8}
        client.wait(job_id := client.submit(job).id)
        paths = [f"/v1/jobs/{job_id}/shim/{rank}" for rank in range(1024)]
        took = seconds(fetch_all, server, paths, 512)
        size = len(json.dumps(server.http().get(paths[0]).json(), separators=(",", ":")))
        name = f"1,024 shim plans of {size / 1000:.0f} kB (allreduce, `{algorithm}`)"
        yield name, f"{took:.1f} s", "under 10 s"


def sweep_seconds(folder: str, database_url: str, nodes: int, workers: int) -> float:
    """Jobs without a time limit, so that each is a fixed amount of work."""
    job = small_job(kind="alltoall", algorithm="pairwise", size="256 MiB")
    job["fabric"] |= {"nodes": nodes, "switches": 8}
    with ExitStack() as stack:
        server = stack.enter_context(Swot(folder, "--no-worker", database_url=database_url))
        started = [
            stack.enter_context(Swot(folder, command="worker", database_url=database_url))
            for _ in range(workers)
        ]
        client = server.client()
        client.sweep({"job": job, "vary": {"latency": [f"{n} us" for n in range(1, 5)]}})
        until(lambda: not any(process.solving() for process in (server, *started)))
        vary = {"latency": [f"{n} us" for n in range(10, 50)]}
        return seconds(client.sweep, {"job": job, "vary": vary})


def sweeps(folder: str, postgres: Postgres) -> Iterator[Row]:
    for nodes in (256, 1024):
        one, two = (sweep_seconds(folder, postgres.new_database(), nodes, n) for n in (1, 2))
        name = f"40 points of pairwise alltoall on {nodes} nodes: {one:.1f} s, then {two:.1f} s"
        yield name, f"{one / two:.2f}×", "1.7×"


def measure(folder: str, database_url: str, algorithms: Sequence[str]) -> Iterator[Row]:
    with Swot(folder, "--solvers=2", database_url=database_url) as server:
        yield from overheads(server)
        yield from stored_schedules(server)
        yield from shim_plans(server, algorithms)
        yield from health(server)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithms", nargs="*", default=["halving_doubling", "auto"])
    parser.add_argument("parts", nargs="*", default=["sqlite", "postgresql", "workers"])
    options = parser.parse_args()
    print_machine()
    warm_up()
    header = ["Measure", "Result", "Target"]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        if "sqlite" in options.parts:
            url = f"sqlite:///{folder}/jobs.sqlite"
            print_table("SQLite", header, measure(folder, url, options.algorithms))
        if {"postgresql", "workers"} & set(options.parts):
            postgres = stack.enter_context(Postgres())
        if "postgresql" in options.parts:
            url = postgres.new_database()
            print_table("PostgreSQL", header, measure(folder, url, options.algorithms))
        if "workers" in options.parts:
            print_table("One worker, then two", header, sweeps(folder, postgres))


if __name__ == "__main__":
    main()
