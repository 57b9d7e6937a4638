import json
import os
import subprocess
import sys

import pytest
from command_line import output, refusal, swot
from runtime_support import SWOT, TOKEN, emulate_cli, saved, solved
from service_process import Swot

from swot.api.client import Client
from swot.models.errors import InputError
from swot.optimizer.plans import controller_plan, shim_plan
from swot.runtime.emulator.fabric import loopback_wiring
from swot.runtime.shim.environment import open_session
from swot.runtime.sources import fetch_controller_plan, fetch_shim_plan

SCHEDULE = solved(3, [{"kind": "allreduce", "size": "3 MB", "algorithm": "ring"}])


@pytest.fixture
def path(tmp_path):
    return saved(SCHEDULE, tmp_path)


def test_emulate_prints_the_contracts_fields(path):
    code, report, _ = emulate_cli(path, "--time-scale", 100)
    assert (code, report["correct"], report["dark_sends"]) == (0, True, 0)
    assert report["measured_us"] >= report["predicted_us"] == SCHEDULE.completion_time_us


def test_memory_does_not_grow_with_iterations(path):
    # From a fresh process, since a child's peak starts at its parent's.
    measure = (
        "import resource as r, subprocess, sys; subprocess.check_output(sys.argv[1:])\n"
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss * 1024)"
    )

    def peak_bytes(iterations):
        command = [*SWOT, "emulate", path, "--time-scale", "0", "--iterations", str(iterations)]
        return int(subprocess.check_output([sys.executable, "-c", measure, *command]))

    assert peak_bytes(50) < peak_bytes(2) + 10 * SCHEDULE.job.collectives[0].size


def test_a_command_gets_torchruns_variables(path):
    names = "RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR"
    code, _, printed = emulate_cli(path, "--", "sh", "-c", "echo $" + " $".join(names))
    assert code == 0
    *lines, hint = printed.splitlines()
    assert sorted(lines) == [f"{rank} {rank} 3 127.0.0.1" for rank in range(3)]
    assert "nothing ran on the plan" in hint


def test_a_command_that_fails_ends_the_others(path, tmp_path):
    script = f"""case $RANK in
        0) echo $$ > {tmp_path}/pid;;
        1) until [ -s {tmp_path}/pid ]; do sleep 0.01; done; exit 3;;
    esac; exec sleep 100"""
    code, report, _ = emulate_cli(path, "--", "sh", "-c", script)
    assert (code, report["error"]) == (1, "process 1 exited with 3")
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_an_invalid_schedule_is_not_run(path):
    broken = json.loads(path.read_text())
    broken["switches"][0]["initial"] = None
    path.write_text(json.dumps(broken))
    ran = swot("emulate", path)
    assert (ran.code, ran.out) == (1, "")
    assert "invalid schedule" in ran.err


def test_jitter_is_replayed_alike_each_time(path):
    table = output("emulate", path, "--jitter", 0, 0.1)
    assert table == output("emulate", path, "--jitter", 0, 0.1)
    assert table.splitlines()[2].split()[-1] == "1.000"
    [result] = json.loads(output("emulate", path, "--json", "--jitter", 0.1, "--runs", 50))
    assert result["worst_us"] > result["predicted_us"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--time-scale", "nan"], "--time-scale: must be from 0"),
        (["--timeout", "30"], "--timeout: a time needs a unit"),
        (["--once"], "needs a COMMAND"),
        (["--", "no-such-program"], "cannot run no-such-program"),
    ],
)
def test_emulate_refuses(path, arguments, cause):
    assert cause in refusal("emulate", path, *arguments)


def test_the_controller_needs_a_token_and_an_address_for_each_switch(path, monkeypatch):
    monkeypatch.setenv("SWOT_TOKEN", "short")
    assert "SWOT_TOKEN" in refusal("controller", path)
    monkeypatch.setenv("SWOT_TOKEN", TOKEN)
    assert "the plan has 2 switches" in refusal("controller", path)
    assert "HOST:PORT" in refusal("controller", path, "--listen", "29400")
    path.write_text(shim_plan(SCHEDULE, 0).model_dump_json())
    assert "neither a schedule nor a controller plan" in refusal("controller", path)


def test_a_rank_is_told_what_its_environment_lacks(path, monkeypatch):
    for variable in ("SWOT_PLAN", "SWOT_RECORD", "SWOT_CONTROLLER"):
        monkeypatch.delenv(variable, raising=False)
    with pytest.raises(InputError, match="SWOT_PLAN: is not set"):
        open_session(0, 3, Client, list)
    monkeypatch.setenv("SWOT_PLAN", str(path))
    with pytest.raises(InputError, match="has 3 nodes, but 4 ranks"):
        open_session(0, 4, Client, list)
    with pytest.raises(InputError, match="SWOT_CONTROLLER: is not set"):
        open_session(0, 3, Client, list)


def test_plans_come_from_the_service_as_from_a_file(path, tmp_path):
    wiring = loopback_wiring(SCHEDULE.job.fabric)
    with Swot(tmp_path, "--solvers=1") as server, server.client() as client:
        job_id = client.submit(SCHEDULE.job).id
        client.wait(job_id)
        for source in (f"{server.url}/v1/jobs/{job_id}", str(path)):
            assert fetch_shim_plan(source, 1, wiring, Client) == shim_plan(SCHEDULE, 1, wiring)
            expected = controller_plan(SCHEDULE, wiring)
            assert fetch_controller_plan(source, wiring, Client) == expected
