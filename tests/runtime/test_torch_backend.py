import os
import subprocess
import sys
from pathlib import Path

import pytest
from runtime_support import (
    PROGRAMS,
    emulate_cli,
    every_algorithm,
    recording,
    run_once,
    saved,
    slow_fabric,
    solved,
)

import swot
from swot.runtime.emulator.launch import reserved_port, torchrun_environments

torch = pytest.importorskip("torch")

DDP = Path(__file__).parents[2] / "examples" / "ddp.py"


def run_program(schedule, program, **options):
    return run_once(schedule, sys.executable, program, schedule, **options)


@pytest.mark.parametrize("nodes", range(2, 9))
def test_every_collective_and_algorithm_equals_gloo(nodes, tmp_path):
    collectives = every_algorithm(nodes)
    schedule = saved(solved(nodes, collectives, **slow_fabric(nodes)), tmp_path)
    for rank in run_program(schedule, PROGRAMS / "against_gloo.py")["ranks"]:
        assert rank["planned_calls"] >= 2 * len(collectives)
        assert rank["packet"]["allreduce: larger than planned"]


def test_the_shim_loads_no_solver_or_server():
    heavy = "{'ortools', 'pulp', 'fastapi', 'dbos'}"
    program = f"import sys, swot.torch; sys.exit(bool({heavy} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_other_calls_take_the_packet_network_and_are_counted(tmp_path):
    calls = [
        {"kind": "allreduce", "size": 400},
        {"kind": "sendrecv", "size": 400, "pairs": [[0, 1]]},
    ]
    schedule = saved(solved(3, calls), tmp_path)
    report = run_program(schedule, PROGRAMS / "torch_extras.py", patience="0.2 s")
    assert report["ranks"][2]["packet"] == {
        "barrier: not in the plan": 2,
        "allgather: not in the plan": 2,
        "allreduce: larger than planned": 2,
        "gather: not in the plan": 1,
        "alltoall: not in the plan": 1,
        "allreduce: unsupported datatype or reduction": 1,
    }


@pytest.mark.parametrize(
    "case",
    [
        "a_barrier_ends_after_earlier_calls",
        "functional_collectives_run_on_the_plan",
        "tensors_that_only_gloo_can_take_are_left_to_it",
        "a_destroyed_group_keeps_no_connections",
        "a_planned_call_lets_go_of_its_tensor",
        "gloo_is_not_left_to_free_the_last_tensor",
    ],
)
def test_that(case, tmp_path):
    calls = [{"kind": kind, "size": 32} for kind in ("allreduce", "allgather", "reduce_scatter")]
    schedule = saved(solved(2, calls, latency="200 ms"), tmp_path)
    command = sys.executable, PROGRAMS / "torch_cases.py", case
    code, _, errors = emulate_cli(schedule, "--once", "--", *command)
    assert code == 0, errors


def test_the_profiling_example_leaves_no_thread_of_gloo_behind(tmp_path):
    program = (
        "import pathlib, profile_ddp\n"
        "print(*(name.read_text() for name in pathlib.Path('/proc/self/task').glob('*/comm')))"
    )
    with reserved_port() as port:
        [variables] = torchrun_environments(1, port)
        environment = os.environ | variables | {"PYTHONPATH": str(DDP.parent)}
        command = sys.executable, "-Bc", program
        threads = subprocess.check_output(command, env=environment, cwd=tmp_path, text=True)
    assert "python" in threads
    assert "gloo" not in threads


def test_a_recorded_ddp_script_trains_to_the_same_weights_as_on_gloo(tmp_path):
    command = sys.executable, PROGRAMS / "gloo_then_record.py", DDP, tmp_path / "gloo.pt"
    subprocess.run(command, env=recording(3, tmp_path), check=True, timeout=150)
    schedule = swot.solve(swot.load(tmp_path / "job.json"))
    assert [own.size for own in schedule.job.collectives] == [1_052_676, 133_120, 4]

    command = sys.executable, DDP, "--save", tmp_path / "swot.pt"
    code, report, errors = emulate_cli(saved(schedule, tmp_path), "--", *command)
    assert (code, report["dark_sends"]) == (0, 0), errors
    assert all(rank["planned_calls"] >= 19 * 3 for rank in report["ranks"])
    ours, theirs = (torch.load(tmp_path / name) for name in ("swot.pt", "gloo.pt"))
    torch.testing.assert_close(ours, theirs)
