import csv
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from service_process import long_job, small_job, until

import swot
from swot.api.server import examples
from swot.models.wiring import Wiring

WIRING = next(iter(examples.WIRINGS.values()))


def assert_problem(response, status, kind, words=""):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (problem["type"], problem["status"]) == (f"urn:swot:problem:{kind}", status)
    assert words in problem["detail"]


def finished(http, job):
    accepted = http.post("/v1/jobs", json=job)
    assert accepted.status_code == 202
    return http.get(accepted.headers["location"], params={"wait": 60}).json()


def test_solve_gives_the_same_schedule_as_the_library(http):
    job = small_job()
    response = http.post("/v1/solve", json=job)
    assert response.json() == swot.solve(swot.Job.model_validate(job)).model_dump(mode="json")
    assert float(response.headers["swot-solve-seconds"]) > 0
    assert "fabric.latency" in response.json()["assumed"]


@pytest.mark.parametrize("content_type", ["application/yaml", "application/x-www-form-urlencoded"])
def test_a_job_may_be_yaml_with_a_byte_order_mark(http, content_type):
    job = small_job()
    body = yaml.safe_dump(job).replace("\n", "\r\n").encode("utf-8-sig")
    response = http.post("/v1/solve", content=body, headers={"content-type": content_type})
    assert response.json() == http.post("/v1/solve", json=job).json()


def test_a_stored_job_gives_its_schedule_plans_and_exports(http):
    status = finished(http, small_job())
    assert (status["state"], status["attempts"]) == ("succeeded", 1)
    path = f"/v1/jobs/{status['id']}"
    text = http.get(f"{path}/schedule").content
    assert http.get(f"{path}/schedule", headers={"accept-encoding": "identity"}).content == text
    schedule, wiring = swot.Schedule.model_validate_json(text), Wiring.model_validate(WIRING)
    assert status["best"]["digest"] == schedule.digest
    assert swot.Job.model_validate(http.get(f"{path}/job").json()) == schedule.job
    wired = {"wiring": WIRING, "schedule": json.loads(text)}
    for route, make in {
        "shim/3": lambda *cables: swot.shim_plan(schedule, 3, *cables),
        "controller": lambda *cables: swot.controller_plan(schedule, *cables),
    }.items():
        plain, cabled = make().model_dump(mode="json"), make(wiring).model_dump(mode="json")
        assert plain != cabled
        assert http.get(f"{path}/{route}").json() == plain
        assert http.post(f"/v1/{route}", content=text).json() == plain
        assert http.post(f"{path}/{route}", json=WIRING).json() == cabled
        assert http.post(f"/v1/{route}", json=wired).json() == cabled
    assert "<svg" in http.get(f"{path}/gantt.svg").text
    assert http.post("/v1/gantt.png", content=text).content.startswith(b"\x89PNG")
    assert http.get(f"{path}/perfetto").json()["traceEvents"]
    assert_problem(http.get(f"{path}/shim/8"), 422, "invalid-input", "from 0 to 7")


def test_a_broken_schedule_gets_no_verdict_and_no_plan(http):
    schedule = http.post("/v1/solve", json=small_job()).json()
    assert http.post("/v1/verify", json=schedule).json()["valid"] is True
    schedule["switches"][0]["events"].pop(0)
    for route in ("verify", "shim/0", "controller"):
        assert_problem(http.post(f"/v1/{route}", json=schedule), 422, "invalid-schedule")


def test_an_equal_job_in_other_words_is_answered_from_the_store(http):
    first = finished(http, small_job(size="48 MB"))
    respelled = small_job(size=48_000_000, algorithm="Rabenseifner")
    respelled["fabric"]["bandwidth"] = "50 GB/s"
    second = http.post("/v1/jobs", json=respelled).json()
    assert (second["state"], second["from_store"], second["attempts"]) == ("succeeded", True, 0)
    seconds = http.post("/v1/solve", json=respelled).headers["swot-solve-seconds"]
    assert float(seconds) == pytest.approx(first["best"]["solve_time_s"], abs=1e-6)
    assert http.delete(f"/v1/jobs/{first['id']}").status_code == 204
    assert_problem(http.get(f"/v1/jobs/{first['id']}"), 404, "not-found")
    kept = swot.Schedule.model_validate(http.get(f"/v1/jobs/{second['id']}/schedule").json())
    assert kept.digest == first["best"]["digest"]


def test_an_idempotency_key_makes_one_job_however_often_it_is_sent(http):
    job, key = small_job(), {"Idempotency-Key": "once"}
    with ThreadPoolExecutor(6) as threads:
        replies = list(
            threads.map(lambda _: http.post("/v1/jobs", json=job, headers=key), range(6))
        )
    assert len({reply.json()["id"] for reply in replies}) == 1
    assert_problem(http.post("/v1/jobs", json=small_job(), headers=key), 409, "key-reused")


def test_pages_list_every_job_once_newest_first(http):
    made = [finished(http, small_job())["id"] for _ in range(5)]
    first = http.get("/v1/jobs", params={"limit": 3, "state": "succeeded"}).json()
    second = http.get("/v1/jobs", params={"limit": 2, "before": first["next"]}).json()
    assert [job["id"] for job in first["jobs"] + second["jobs"]] == made[::-1]
    assert http.get("/v1/jobs", params={"limit": 1000}).json()["next"] is None


def test_a_running_job_shows_its_best_schedule_which_cancelling_keeps(http):
    path = http.post("/v1/jobs", json=long_job()).headers["location"]
    best = until(lambda: http.get(path).json()["best"])
    assert 0 < best["lower_bound_us"] < best["completion_time_us"]
    assert http.get(f"{path}/schedule").headers["swot-job-state"] == "running"
    assert_problem(http.get(f"{path}/shim/0"), 409, "not-ready", "may still change")
    cancelled = http.post(f"{path}/cancel").json()
    assert cancelled["state"] == "cancelled"
    assert cancelled["best"]["completion_time_us"] <= best["completion_time_us"]
    assert http.get(f"{path}/shim/0").json()["digest"] == cancelled["best"]["digest"]
    assert http.post(f"{path}/cancel").json() == cancelled


def test_a_job_that_cannot_be_done_fails_with_the_cause(http):
    job = small_job()
    job["fabric"]["attached"] = [0, 1]
    with pytest.raises(swot.InputError) as local:
        swot.solve(swot.Job.model_validate(job))
    assert_problem(http.post("/v1/solve", json=job), 422, "invalid-input", str(local.value))
    status = finished(http, job)
    assert (status["state"], status["error"]["detail"]) == ("failed", str(local.value))
    assert_problem(http.get(f"/v1/jobs/{status['id']}/schedule"), 409, "not-ready", "failed")


def test_a_sweep_solves_each_point_and_a_bad_one_fails_alone(http):
    job = small_job()
    accepted = http.post("/v1/sweeps", json={"job": job, "vary": {"switches": [2, 0, 4]}})
    path = accepted.headers["location"]
    sweep = http.get(path, params={"wait": 60}).json()
    two, none, four = sweep["points"]
    assert (sweep["state"], sweep["held_fixed"]) == ("succeeded", "port bandwidth")
    assert two["best"]["digest"] == swot.solve(swot.Job.model_validate(job)).digest
    assert four["best"]["completion_time_us"] < two["best"]["completion_time_us"]
    assert "fabric.switches" in none["error"]["detail"]
    rows = list(csv.DictReader(http.get(f"{path}/table.csv").text.splitlines()))
    assert [row["switches"] for row in rows] == ["2", "0", "4"]
    assert float(rows[2]["completion_time_us"]) == pytest.approx(four["best"]["completion_time_us"])
    assert "<svg" in http.get(f"{path}/plot.svg").text
    assert http.delete(path).status_code == 204
    assert_problem(http.get(f"/v1/jobs/{two['id']}"), 404, "not-found")


def test_bad_input_gets_the_field_and_the_cause(http):
    response = http.post("/v1/jobs", json=small_job(size="32 Mb"))
    assert_problem(response, 422, "invalid-input", "bits or bytes")
    assert response.json()["errors"][0]["field"] == "collectives[0].size"
    assert_problem(http.get("/v1/jobs?limit=0"), 422, "invalid-input", "limit")
    assert_problem(http.get("/v1/nothing"), 404, "not-found")
    assert_problem(http.put("/v1/solve"), 405, "wrong-method")
    assert_problem(http.post("/v1/verify", json=small_job()), 422, "invalid-input")


@pytest.mark.parametrize("body", [b"", b'{"fabric": ', b"\xff\xfe{}", b"[1]", b'{"a": 1, "a": 2}'])
def test_an_unreadable_body_is_a_400(http, body):
    headers = {"content-type": "application/json"}
    assert_problem(http.post("/v1/solve", content=body, headers=headers), 400, "malformed", "body")


def test_odd_values_in_a_sweep_cause_no_fault(http):
    def sweep(value):
        return http.post("/v1/sweeps", content=json.dumps({"job": small_job(), "vary": value}))

    assert_problem(sweep({"name": ["\ud800"]}), 400, "malformed", "Unicode")
    path = sweep({"switches": [10**400, "\0", None]}).headers["location"]
    assert http.get(f"{path}/table.csv").status_code == 200
    assert http.get(f"{path}/plot.svg").status_code < 500


def test_the_server_never_opens_a_path(http, tmp_path):
    matrix = tmp_path / "matrix.csv"
    matrix.write_text("\n".join(["4096," * 7 + "4096"] * 8))
    job = small_job() | {"collectives": [{"kind": "alltoallv", "matrix": str(matrix)}]}
    assert_problem(http.post("/v1/solve", json=job), 422, "invalid-input", "read locally")
    job["collectives"][0]["matrix"] = [[4096] * 8] * 8
    sweep = http.post("/v1/sweeps", json={"job": job, "vary": {"matrix": [str(matrix)]}})
    assert "read locally" in sweep.json()["points"][0]["error"]["detail"]


def test_every_example_in_the_openapi_document_is_accepted(http):
    job_id, sent = finished(http, small_job())["id"], 0
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        body = methods.get("post", {}).get("requestBody")
        for example in body["content"]["application/json"]["examples"].values() if body else ():
            value = example["value"] | ({"solver": {}} if "solver" in example["value"] else {})
            response = http.post(path.format(id=job_id, rank=0), json=value)
            assert response.is_success, (path, response.text)
            sent += 1
    assert sent > 20


def test_metrics_and_logs_count_requests_by_route(server, http):
    request_id = http.get("/v1/jobs/unknown").headers["x-request-id"]
    finished(http, small_job())
    metrics = http.get("/metrics").text
    assert 'swot_requests_total{method="GET",route="/v1/jobs/{id}",status="404"}' in metrics
    assert 'swot_jobs{state="succeeded"} 0.0' not in metrics
    assert "swot_workers 1.0" in metrics
    [line] = [event for event in server.events() if event.get("request") == request_id]
    assert (line["status"], line["problem"]) == (404, "not-found")
