import json
import re
import signal
import subprocess
import sys
import time

import pytest
from command_line import EXAMPLES, PAPER, output, refusal, swot

from swot import load, load_schedule, solve, verify

FLAGS = (
    *("--nodes", 8, "--switches", 2, "--bandwidth", "400G", "--reconfiguration", "200us"),
    *("--kind", "allreduce", "--size", "32MB", "--algorithm", "rabenseifner"),
)


def solved(*arguments):
    return json.loads(output("solve", "--json", *arguments))


def test_flags_alone_give_the_papers_example():
    text = output("solve", *FLAGS)
    assert re.search(r"Time +1140 us", text)
    assert re.search(r"Strawman +1480 us \(1.30x\)", text)
    assert "algbw 28.07 GB/s, busbw 49.12 GB/s" in text
    assert "fabric.latency = 20 us" in text


def test_the_printed_and_the_saved_schedule_are_the_librarys(tmp_path):
    printed = output("solve", PAPER, "--json", "-o", tmp_path / "s.json")
    assert printed == (tmp_path / "s.json").read_text() == output("solve", PAPER, "-o", "-")
    assert load_schedule(tmp_path / "s.json") == solve(load(PAPER))


def test_flags_override_the_file():
    job = solved(PAPER, "--node-bandwidth", "1.6T", "--set", "collectives[0].groups={size: 4}")[
        "job"
    ]
    assert (job["fabric"]["bandwidth"], job["fabric"]["node_bandwidth"]) == (None, "1600 Gbps")
    assert job["collectives"][0]["groups"]["size"] == 4


def test_a_matrix_flag_makes_an_alltoallv():
    [collective] = solved(*FLAGS[:8], "--matrix", EXAMPLES / "traffic.csv")["job"]["collectives"]
    assert (collective["kind"], len(collective["matrix"])) == ("alltoallv", 8)


def test_failed_switches_add_up_when_a_schedule_is_solved_again(tmp_path):
    output("solve", PAPER, "--switches", 4, "--failed", 0, "-o", tmp_path / "s.json")
    switches = solved(tmp_path / "s.json", "--failed", "2,3")["switches"]
    assert [bool(switch["events"]) for switch in switches] == [False, True, False, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "give a job file, or flags"),
        (("nowhere.yaml",), "nowhere.yaml: No such file"),
        (FLAGS[2:], "fabric.nodes: is required"),
        ((PAPER, "--size", "32M"), "collectives[0].size: 'M' is ambiguous"),
        ((PAPER, "--bandwidth", "1G", "--node-bandwidth", "1G"), "not both"),
        ((PAPER, "--failed", "x"), "fabric.failed[0]"),
        ((PAPER, "--set", "nodes"), "--set: write it like"),
        ((PAPER, "--set", "nodes=["), "--set nodes: line"),
        ((PAPER, "--set", "fabric.nods=4"), "did you mean 'nodes'"),
        ((PAPER, "-o", "nowhere/s.json"), "there is no folder nowhere"),
    ],
)
def test_bad_input_exits_2_with_field_and_cause(arguments, message):
    assert message in refusal("solve", *arguments)


def test_the_job_file_is_never_overwritten(tmp_path):
    job = tmp_path / "job.yaml"
    job.write_text(PAPER.read_text())
    assert "is also the input" in refusal("solve", job, "-o", job)
    assert job.read_text() == PAPER.read_text()


def test_ctrl_c_keeps_the_best_schedule_so_far(tmp_path):
    hard = ["--algorithm", "halving_doubling", "--time-limit", "60s"]
    command = [sys.executable, "-m", "swot", "solve", EXAMPLES / "allreduce.yaml", *hard]
    with subprocess.Popen(
        [*command, "-o", tmp_path / "s.json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            assert any("best" in line for line in process.stderr)
            time.sleep(3)  # into the exact solver, which would gladly take the signal itself
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=20)
        finally:
            process.kill()
    assert process.returncode == 130
    assert "interrupted" in err
    assert out.startswith("allreduce of 32 MB")
    verify(load_schedule(tmp_path / "s.json"))


def test_verify_tells_valid_from_invalid_from_unreadable(tmp_path):
    path, schedule = tmp_path / "s.json", solved(PAPER)
    path.write_text(json.dumps(schedule))
    assert load_schedule(path).digest in output("verify", path)
    schedule["switches"][0]["events"].pop()
    path.write_text(json.dumps(schedule))
    for command in (["verify"], ["export", "controller"]):
        ran = swot(*command, path)
        assert (ran.code, ran.out) == (1, "")
        assert "invalid schedule" in ran.err
    assert "is not a schedule" in refusal("verify", PAPER)


def test_compare_ranks_named_algorithms_behind_the_winner():
    rows = json.loads(output("compare", PAPER, "--algorithm", "auto", "--json"))
    times = {row["algorithm"]: row["time_us"] for row in rows}
    assert times["halving_doubling"] == pytest.approx(1140, abs=0.01)
    assert rows[0]["chosen"]
    assert list(times.values()) == sorted(times.values())
    text = output("compare", PAPER, "--algorithm", "auto")
    assert re.search(rf"\* +{re.escape(rows[0]['algorithm'])} .* 1.00x", text)
