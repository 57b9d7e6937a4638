import json
import socket

import httpx
import psutil
import pytest
from service_process import Swot, cpu_seconds_until_dead, long_job, small_job, until

JSON = {"content-type": "application/json"}


def kind_of(response):
    return response.status_code, response.json()["type"].rpartition(":")[2]


def connected(server, timeout=60):
    url = httpx.URL(server.url)
    return socket.create_connection((url.host, url.port), timeout=timeout)


def head_of_post(path, length):
    headers = f"Host: localhost\r\nAuthorization: Bearer big\r\nContent-Length: {length}"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example"},
        {"Host": "127.0.0.1@elsewhere.example"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_foreign_hosts_and_origins_are_refused_on_loopback(http, headers):
    assert kind_of(http.post("/v1/jobs", json=small_job(), headers=headers)) == (403, "forbidden")
    assert http.get("/", headers=headers).status_code == 403


def test_its_own_page_and_an_allowed_name_are_served(server, http, strict_server):
    assert http.get("/v1/jobs", headers={"Origin": server.url}).status_code == 200
    assert http.get("/v1/jobs", headers={"Host": "localhost:9"}).status_code == 200
    proxied = {"Host": "swot.example", "Origin": "https://swot.example"}
    assert strict_server.http("ann").get("/v1/jobs", headers=proxied).status_code == 200


def test_every_api_route_needs_a_key(strict_server):
    stranger, guesser = strict_server.http(), strict_server.http("annn")
    paths = stranger.get("/openapi.json").json()["paths"] | {"/metrics": ["get"]}
    assert stranger.get("/healthz").status_code == 200
    del paths["/healthz"]
    for path, methods in paths.items():
        for method, caller in ((m, c) for m in methods for c in (stranger, guesser)):
            response = caller.request(method, path.format(id="a1", rank=0))
            assert kind_of(response) == (401, "unauthorized"), path
    assert response.headers["www-authenticate"] == "Bearer"


def test_a_key_sees_only_its_own_jobs(strict_server):
    ann, bob, job = strict_server.http("ann"), strict_server.http("bob"), small_job()
    key = {"Idempotency-Key": "shared"}
    made = {
        "jobs": ann.post("/v1/jobs", json=job, headers=key).json()["id"],
        "sweeps": ann.post("/v1/sweeps", json={"job": job, "vary": {"nodes": [4]}}).json()["id"],
    }
    assert ann.get(f"/v1/jobs/{made['jobs']}?wait=60").json()["state"] == "succeeded"
    for path, methods in ann.get("/openapi.json").json()["paths"].items():
        for method in methods if "{id}" in path else ():
            url = path.format(id=made[path.split("/")[2]], rank=0)
            assert kind_of(bob.request(method, url)) == (404, "not-found"), path
    assert bob.get("/v1/jobs").json()["jobs"] == []
    own = bob.post("/v1/jobs", json=job, headers=key).json()
    assert own["id"] != made["jobs"]
    assert not bob.get(f"/v1/jobs/{own['id']}?wait=60").json()["from_store"]
    assert ann.get(f"/v1/sweeps/{made['sweeps']}?wait=60").json()["state"] == "succeeded"
    assert "Bearer" not in strict_server.log.read_text()


def test_a_full_queue_refuses_that_key_alone_and_stores_no_part_of_a_sweep(strict_server):
    full = strict_server.http("full")
    sweep = {"job": long_job(), "vary": {"latency": ["1 us", "2 us", "3 us", "4 us"]}}
    assert kind_of(full.post("/v1/sweeps", json=sweep)) == (429, "busy")
    assert full.get("/v1/jobs").json()["jobs"] == []
    sweep["vary"]["latency"].pop()
    path = full.post("/v1/sweeps", json=sweep).headers["location"]
    refused = full.post("/v1/jobs", json=small_job())
    assert (kind_of(refused), refused.headers["retry-after"]) == ((429, "busy"), "1")
    assert strict_server.http("bob").post("/v1/jobs", json=small_job()).status_code == 202
    assert full.post(f"{path}/cancel").json()["state"] == "cancelled"
    assert full.post("/v1/jobs", json=small_job()).status_code == 202


def test_a_key_that_asks_too_fast_is_slowed_and_others_are_not(strict_server):
    fast = strict_server.http("fast")
    codes = []
    until(lambda: codes.extend(fast.get("/v1/x").status_code for _ in range(50)) or 429 in codes)
    assert codes.index(429) >= 100
    assert strict_server.http("bob").get("/v1/jobs").status_code == 200


def test_limits_on_time_and_points_name_the_field(strict_server):
    http = strict_server.http("slow")
    assert kind_of(http.post("/v1/solve", json=long_job(5))) == (422, "not-quick")
    too_long = http.post("/v1/jobs", json=long_job(3601)).json()
    assert too_long["errors"][0]["field"] == "solver.time_limit"
    sweep = {"job": small_job(), "vary": {"switches": list(range(1, 22))}}
    assert "limit of 20" in http.post("/v1/sweeps", json=sweep).json()["detail"]


def test_a_points_values_are_limited_as_every_list_of_jobs_repeats_them(http):
    response = http.post("/v1/sweeps", json={"job": small_job(), "vary": {"name": ["x" * 2**17]}})
    assert kind_of(response) == (413, "too-large")
    assert response.json()["detail"].startswith("vary:")


def test_an_upload_that_stalls_is_dropped_however_much_has_arrived(strict_server):
    with connected(strict_server, timeout=45) as connection:
        connection.sendall(head_of_post("/v1/verify", 2**21) + b" " * (2**21 - 1))
        assert connection.recv(100).startswith(b"HTTP/1.1 408")


def test_a_body_that_a_child_cannot_hold_is_no_fault_of_the_service(tmp_path):
    with Swot(tmp_path, "--no-worker", max_memory="256 MiB") as server:
        chunks = (b" " * 2**20 for _ in range(250))
        assert kind_of(server.http().post("/v1/verify", content=chunks)) == (422, "out-of-memory")


def test_an_oversized_body_is_refused_unread_or_as_it_streams(strict_server):
    with connected(strict_server) as connection:
        connection.sendall(head_of_post("/v1/jobs", 99_999_999_999))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    before = psutil.Process(strict_server.process.pid).memory_info().rss
    chunks = (b" " * 2**20 for _ in range(200))
    response = strict_server.http("big").post("/v1/verify", content=chunks)
    assert kind_of(response) == (413, "too-large")
    assert psutil.Process(strict_server.process.pid).memory_info().rss < before + 50 * 2**20


def test_endless_headers_are_cut_off(server):
    with connected(server) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nFiller: ")
        with pytest.raises(ConnectionError):
            connection.sendall(b"x" * 2**26)


def test_one_keys_backlog_does_not_hold_up_another(tmp_path):
    with Swot(tmp_path, "--solvers=1", api_keys="ann,bob") as server:
        ann, bob = server.client("ann"), server.client("bob")
        blocker = ann.submit(long_job()).id
        backlog = [ann.submit(small_job()).id for _ in range(30)]
        latecomer = bob.submit(small_job()).id
        ann.cancel(blocker)
        bob.wait(latecomer, timeout_s=60)
        ann.wait(backlog[-1], timeout_s=60)
        starts = [ann.status(job_id).started_at for job_id in backlog]
        assert starts == sorted(starts)
        assert bob.status(latecomer).started_at < starts[-1]


_ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
_HUGE = {
    "fabric": small_job()["fabric"] | {"nodes": 16384, "switches": 64},
    "collectives": [{"kind": "alltoall", "size": "1 GiB", "algorithm": "pairwise"}] * 200,
}
HOSTILE = {
    "nested lists": ("/v1/jobs", JSON, b"[" * 10**6 + b"]" * 10**6, 413),
    "nested objects": ("/v1/verify", JSON, b'{"job":' * 10**5, 413),
    "nested yaml": ("/v1/solve", {}, b"- " * 10**5, 400),
    "nested toml": ("/v1/sweeps", {}, b"vary.name = [{%b = 1}]" % b".".join([b"a"] * 200), 413),
    "yaml aliases": ("/v1/solve", {}, _ALIASES.encode(), 400),
    "many lists": ("/v1/sweeps", JSON, b"[" + b"[]," * 10**7 + b"[]]", 413),
    "long number": ("/v1/jobs", JSON, b'{"fabric":{"nodes":' + b"9" * 10**6 + b"}}", 400),
    "expanding job": ("/v1/jobs", JSON, json.dumps(_HUGE).encode(), 422),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_input_is_refused_within_little_time_and_memory(server, http, name):
    path, headers, body, status = HOSTILE[name]
    http.post("/v1/check", json=small_job())
    processes = [psutil.Process(server.process.pid), *server.children()]
    before = {process: sum(process.cpu_times()[:2]) for process in processes}
    assert http.post(path, content=body, headers=headers).status_code == status
    assert max(sum(process.cpu_times()[:2]) - then for process, then in before.items()) < 3
    assert max(process.memory_info().rss for process in processes) < 500 * 2**20


def test_brackets_in_names_are_not_nesting(http):
    job = small_job(name='\\"' + "[" * 100 + "\\")
    assert http.post("/v1/check", json=job).json()["collectives"][0]["name"].count("[") == 100


def test_hanging_up_stops_the_solve(server):
    body = json.dumps(long_job(29)).encode()
    until(lambda: not server.solving())
    with connected(server) as connection:
        connection.sendall(head_of_post("/v1/solve", len(body)) + body)
        solver = server.only_solver()
    assert cpu_seconds_until_dead(solver) < 1
