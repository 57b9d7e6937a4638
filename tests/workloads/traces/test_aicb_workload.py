import pytest
from trace_samples import EXAMPLES, fabric, kinds, replay, said, transfers

from swot.models.errors import InputError
from swot.workloads.traces import import_trace

TEXT = (EXAMPLES / "aicb.txt").read_text()


def imported(tmp_path, text, nodes=16):
    (tmp_path / "workload.txt").write_text(text)
    return import_trace(tmp_path / "workload.txt", fabric(nodes))


def test_rows_run_forward_then_backward_each_on_its_group(tmp_path):
    job = imported(tmp_path, TEXT).job
    tensor, expert = (0, 1), (0, 2, 4, 6)
    assert [(entry.name, entry.groups[0]) for entry in transfers(job)] == [
        ("attention", tensor), ("dispatch", expert), ("combine", expert),
        ("combine", expert), ("dispatch", expert), ("attention", tensor),
        ("expert_gradients", (0, 8)), ("dense_gradients", tuple(range(0, 16, 2))),
    ]  # fmt: skip


def test_times_are_nanoseconds_and_weight_gradients_queue_beside_compute(tmp_path):
    job = imported(tmp_path, TEXT).job
    assert replay(job) == ([400, 450, 1050, 1100, 1700, 2700, 3101, 3102], 3102)
    assert replay(job, [10] * 6 + [500, 20]) == (
        [400, 460, 1070, 1130, 1740, 2750, 3161, 3661],
        3681,
    )


def test_an_older_header_takes_the_fabric_s_nodes(tmp_path):
    header = "HYBRID_TRANSFORMER_FWD_IN_BCKWD\tmodel_parallel_NPU_group: 4 checkpoints: 0"
    result = imported(tmp_path, f"{header}\n1\nx -1 0 ALLGATHER 0 0 NONE 0 0 ALLREDUCE 7 100", 12)
    (only,) = result.job.collectives
    assert (only.groups[0], only.dtype) == ((0, 4, 8), "uint8")
    assert said(result, "all 12 nodes")
    assert said(result, "0 bytes (1)")


def test_pipeline_sends_are_counted_as_simai_does(tmp_path):
    text = TEXT.replace("pp: 1 vpp: 1 ga: 1", "pp: 2 vpp: 2 ga: 3").replace("comm: 0", "comm: 64.0")
    job = imported(tmp_path, text).job
    send = next(entry for entry in job.collectives if entry.kind == "sendrecv")
    assert kinds(job)["sendrecv"] == 2 * 2 * 3
    assert (send.size, send.groups[0]) == (64, (0, 8))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n\r\n"),
        TEXT.replace("\t", ";").lower(),
        "Workload of run 7\n\n" + TEXT.replace("\t", ","),
    ],
)
def test_other_ways_to_save_it_give_the_same_job(tmp_path, saved):
    assert imported(tmp_path, saved) == imported(tmp_path, TEXT)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n5\n", "\n6\n", "line 2: announces 6 rows, but 5 follow"),
        ("ALLTOALL_EP", "ALLTOAL_EP", "line 6: unknown collective .* 'alltoall_ep'"),
        ("64000000", "64,000,000", "line 3: has 14 fields"),
        ("\t400000", "\t-4", "line 5: a compute time must be a number"),
        ("ep: 4", "ep: 3", "expert-parallel degree 3"),
        ("all_gpus: 16", "all_gpus: 32", "32 ranks"),
        ("HYBRID_TRANSFORMER_FWD_IN_BCKWD", "HYBRID_DLRM", "not HYBRID_DLRM"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, TEXT.replace(old, new, 1))
