import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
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

MPIEXEC = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
pytestmark = pytest.mark.skipif(not (find_spec("mpi4py") and MPIEXEC), reason="needs MPI")

EXTRAS = [
    {"kind": "allreduce", "size": 400},
    {"kind": "sendrecv", "size": 400, "pairs": [[0, 1]]},
    {"kind": "reduce_scatter", "size": 400, "dtype": "int64"},
    {"kind": "broadcast", "size": 400, "root": 1},
]


@pytest.fixture(autouse=True)
def ranks_share_cores(monkeypatch):
    monkeypatch.setenv("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")  # or MPICH's ranks spin as they wait


def mpiexec(nodes, *program):
    return MPIEXEC, "-n", str(nodes), sys.executable, "-m", "mpi4py", *program


def run_under_mpiexec(nodes, schedule, program):
    return run_once(schedule, *mpiexec(nodes, program, schedule))


@pytest.mark.parametrize("nodes", range(2, 9))
def test_every_collective_and_algorithm_equals_mpi(nodes, tmp_path):
    collectives = every_algorithm(nodes)
    schedule = saved(solved(nodes, collectives, **slow_fabric(nodes)), tmp_path)
    for rank in run_under_mpiexec(nodes, schedule, PROGRAMS / "against_mpi.py")["ranks"]:
        assert rank["planned_calls"] >= 2 * len(collectives)
        assert rank["packet"]["Allreduce: larger than planned"]


def test_other_calls_are_left_to_mpi_and_counted(tmp_path):
    report = run_under_mpiexec(3, saved(solved(3, EXTRAS), tmp_path), PROGRAMS / "mpi_extras.py")
    assert report["ranks"][1]["packet"] == {
        "Bcast: unsupported datatype or reduction": 1,
        "Recv: mixed with other point-to-point calls": 2,
        "allgather: not in the plan": 1,
        "Iallreduce: not in the plan": 1,
        "Barrier: not in the plan": 1,
    }


def test_recording_writes_the_job_of_a_program(tmp_path):
    program = (
        "import numpy as np, swot.mpi; comm = swot.mpi.world(); half = comm.Split(comm.rank // 2)\n"
        "half.Allreduce(np.ones(6), np.ones(6)); comm.Bcast(np.ones(3, np.int32), root=2)"
    )
    subprocess.run(mpiexec(4, "-c", program), env=recording(4, tmp_path), check=True, timeout=120)
    first, second = swot.load(tmp_path / "job.json").collectives
    assert (first.kind, first.size, first.groups) == ("allreduce", 48, ((0, 1), (2, 3)))
    assert (second.kind, second.size, second.dtype, second.root) == ("broadcast", 12, "int32", 2)


def test_a_rank_that_fails_while_recording_does_not_wait_for_the_others(tmp_path):
    program = "import swot.mpi; comm = swot.mpi.world(); 1 / comm.rank; comm.Barrier()"
    command, environment = mpiexec(2, "-c", program), recording(2, tmp_path)
    done = subprocess.run(command, env=environment, capture_output=True, timeout=60)
    assert done.returncode
    assert not (tmp_path / "job.json").exists()


def test_a_killed_rank_ends_an_mpi_run(tmp_path):
    program = (
        "import os, threading, numpy as np, swot.mpi; comm = swot.mpi.world()\n"
        "if comm.rank == 1: threading.Timer(0.5, os.kill, (os.getpid(), 9)).start()\n"
        "comm.Allreduce(np.ones(750_000), np.ones(750_000)); print('it gave a result')"
    )
    schedule = solved(
        3, [{"kind": "allreduce", "size": "6 MB", "dtype": "float64"}], bandwidth="1 Mbps"
    )
    code, report, errors = emulate_cli(
        saved(schedule, tmp_path), "--once", "--", *mpiexec(3, "-c", program)
    )
    assert code == 1
    assert "is lost" in report["error"]
    assert "it gave a result" not in errors
