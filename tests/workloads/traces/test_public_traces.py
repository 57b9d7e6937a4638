"""Real traces, where the public data is at hand."""

import gzip
import json

import pytest
from trace_samples import PUBLIC, fabric, kinds, replay

from swot.optimizer.solve import solve
from swot.optimizer.verifier import verify
from swot.workloads.traces import import_trace

pytestmark = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public traces are absent")

HTA, RESNET = "hta_nccl_data.json.gz", "tracelens_resnet_act_checkpoint.json.gz"
GPT = "G13B-M1-C02_GPT13B_megatron_tp8_pp1_mbs1_sp_A100.txt"


@pytest.mark.parametrize(
    ("name", "nodes", "counts"),
    [
        (HTA, 2, {"allreduce": 15, "broadcast": 6}),
        (RESNET, 8, {"allreduce": 6, "broadcast": 6}),
        ("nccl_tests_allreduce_2gpu.log", 2, {"allreduce": 495}),
        (GPT, 32, {"allgather": 161, "reduce_scatter": 161, "allreduce": 11, "broadcast": 1}),
    ],
)
def test_it_imports_solves_and_verifies(name, nodes, counts):
    job = import_trace(PUBLIC / name, fabric(nodes)).job
    assert kinds(job) == counts
    verify(solve(job))


@pytest.mark.parametrize(("name", "nodes"), [(HTA, 2), (RESNET, 8)])
def test_with_its_recorded_durations_the_job_starts_each_collective_as_recorded(name, nodes):
    events = json.loads(gzip.decompress((PUBLIC / name).read_bytes()))["traceEvents"]
    kernels = [e for e in events if e.get("cat") == "kernel" and "Collective name" in e["args"]]
    kernels.sort(key=lambda event: event["ts"])
    starts, _ = replay(import_trace(PUBLIC / name, fabric(nodes)).job, [e["dur"] for e in kernels])
    recorded = [event["ts"] - kernels[0]["ts"] + starts[0] for event in kernels]
    assert starts == pytest.approx(recorded, abs=30)


def test_the_job_of_9216_gpus_stays_small():
    imported = import_trace(PUBLIC / "workload_analytical.txt", fabric(9216))
    assert kinds(imported.job) == {
        "alltoall": 1536, "allgather": 1178, "reduce_scatter": 578, "allreduce": 32, "sendrecv": 384
    }  # fmt: skip
    assert len(imported.to_json()) < 1e6
