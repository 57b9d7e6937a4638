import gzip

import pytest
from trace_samples import EXAMPLES, Profiler, fabric, kinds, replay, said, transfers

from swot.models.errors import InputError
from swot.workloads.traces import import_trace

ALL = [0, 1, 2, 3]


def test_one_rank_stands_for_all_in_groups_like_its_own():
    imported = import_trace(EXAMPLES / "pytorch.json", fabric(16))
    first, last = transfers(imported.job)[0], transfers(imported.job)[-1]
    assert kinds(imported.job) == {"allreduce": 10}
    assert (first.size, first.dtype, first.delay) == (2**24, "bfloat16", 150)
    assert first.groups[1] == (4, 5, 6, 7)
    assert last.groups[1] == (1, 5, 9, 13)
    assert imported.job.start == "repeat"
    assert said(imported, "all 16 ranks do as rank 0")


def test_gzip_gives_the_same_job(tmp_path):
    packed = tmp_path / "trace"
    packed.write_bytes(gzip.compress((EXAMPLES / "pytorch.json").read_bytes()))
    assert import_trace(packed, fabric(16)) == import_trace(EXAMPLES / "pytorch.json", fabric(16))
    packed.write_bytes(packed.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        import_trace(packed, fabric(16))


def test_compute_hides_a_collective_only_as_far_as_it_did_in_the_trace(tmp_path):
    trace = Profiler(0, 4).compute(300).call("allreduce", 8, ALL, 1000, blocks=False).compute(400)
    trace.now += 600  # idle until the allreduce ends
    trace.compute(50).call("allreduce", 8, ALL, 200).compute(70)
    job = import_trace(trace.save(tmp_path), fabric(4)).job
    assert replay(job, [1000, 200]) == ([300, 1350], 1620)
    assert replay(job, [400, 0]) == replay(job) == ([300, 750], 820)


@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "kind", "size"),
    [
        ("_allgather_base", 10, 40, "allgather", 160),
        ("all_gather", 10, 40, "allgather", 160),
        ("reduce_scatter_tensor_coalesced", 40, 10, "reduce_scatter", 160),
        ("all_to_all", 40, 40, "alltoall", 160),
        ("reduce", 40, 40, "reduce", 160),
        ("gather", 10, 40, "sendrecv", 40),
        ("scatter", 40, 10, "sendrecv", 40),
    ],
)
def test_the_size_is_the_whole_buffer(tmp_path, name, inputs, outputs, kind, size):
    trace = Profiler(0, 4).call(name, inputs, ALL, **{"Out msg nelems": outputs})
    (only,) = transfers(import_trace(trace.save(tmp_path), fabric(4)).job)
    assert (only.kind, only.size) == (kind, size)


def test_what_is_left_out_is_counted(tmp_path):
    trace = Profiler(0, 4).call("allreduce", 8, ALL).call("barrier", 0, ALL).call("barrier", 0, ALL)
    trace.call("allreduce", 8, [0]).call("allreduce", 8, ALL, dtype="QInt4")
    trace.event("kernel", "ncclDevKernel_Generic", 9000, 10)
    imported = import_trace(trace.save(tmp_path), fabric(4))
    assert kinds(imported.job) == {"allreduce": 1}
    for words in ("'barrier' (2)", "one rank (1)", "QInt4' (1)", "kernels with no sizes"):
        assert said(imported, words)


def test_a_long_list_of_ranks_is_cut_short_in_the_trace(tmp_path):
    cut = f"[{', '.join(map(str, range(1, 60, 2)))}, ..., 79]"
    trace = Profiler(1, 80).call("allreduce", 8, range(40), **{"Process Group Ranks": cut})
    (only,) = transfers(import_trace(trace.save(tmp_path), fabric(80)).job)
    assert only.groups == (tuple(range(0, 80, 2)), tuple(range(1, 80, 2)))


def test_a_folder_merges_groups_and_waits_for_the_slowest_rank(tmp_path):
    for rank in ALL:
        pair = [rank // 2 * 2, rank // 2 * 2 + 1]
        trace = Profiler(rank, 4).compute(100 + rank).call("allreduce", 8, pair)
        trace.compute(50).call("broadcast", 8, ALL, Rank=2).save(tmp_path)
    (tmp_path / "notes.txt").write_text("run 7")
    imported = import_trace(tmp_path, fabric(4))
    first, second = imported.job.collectives
    assert (first.groups, first.delay) == (((0, 1), (2, 3)), 103)
    assert (second.root, second.groups, second.delay) == (2, None, 50)
    assert said(imported, "notes.txt")


def test_a_folder_joins_the_stages_of_a_pipeline(tmp_path):
    for rank in (0, 1):
        trace = Profiler(rank, 4).compute(100).call("allreduce", 8, [0, 1])
        trace.compute(10).call("send", 6, ALL, **{"Dst Rank": rank + 2}).save(tmp_path)
    for rank in (2, 3):
        trace = Profiler(rank, 4).call("recv", 6, ALL, 300, Rank=rank - 2)
        trace.compute(40).call("allreduce", 8, [2, 3]).save(tmp_path)
    job = import_trace(tmp_path, fabric(4)).job
    first, passed_on, last = transfers(job)
    assert (first.groups, last.groups) == (((0, 1),), ((2, 3),))
    assert (passed_on.pairs, passed_on.size) == (((0, 2), (1, 3)), 24)
    assert replay(job, [7, 5, 3]) == ([100, 117, 162], 165)


def test_calls_of_one_batch_share_a_kernel_and_run_together(tmp_path):
    trace = Profiler(1, 4).compute(100).call("send", 6, ALL, Rank=2).call("recv", 6, ALL, Rank=0)
    trace.events = [event for event in trace.events if event["name"] != "ncclDevKernel"]
    trace.event("cuda_runtime", "launch", 4900, 1, {"correlation": 9})
    trace.event("kernel", "ncclDevKernel_SendRecv", 5100, 500, {"correlation": 9})
    job = import_trace(trace.save(tmp_path), fabric(4)).job
    assert [entry.pairs for entry in transfers(job)] == [((1, 2),), ((0, 1),)]
    starts, _ = replay(job, [30, 30])
    assert starts[0] == starts[1]


def test_uneven_splits_give_a_matrix_of_bytes(tmp_path):
    for rank, rows in enumerate(([1, 3], [2, 0])):
        splits = {"In split size": str(rows)}
        Profiler(rank, 2).call("all_to_allv", 10 * sum(rows), [0, 1], **splits).save(tmp_path)
    (only,) = transfers(import_trace(tmp_path, fabric(2)).job)
    assert (only.kind, only.matrix) == ("alltoallv", ((40, 120), (80, 0)))


def test_splits_that_are_cut_short_give_an_even_alltoall_of_the_largest_buffer(tmp_path):
    for rank, elements in enumerate((0, 60)):
        cut = {"In split size": "[0, ...]"}
        Profiler(rank, 2).call("all_to_allv", elements, [0, 1], **cut).save(tmp_path)
    imported = import_trace(tmp_path, fabric(2))
    assert [(entry.kind, entry.size) for entry in transfers(imported.job)] == [("alltoall", 240)]
    assert said(imported, "cut short")


def test_ranks_that_disagree_are_named(tmp_path):
    Profiler(0, 2).call("allreduce", 8, [0, 1]).save(tmp_path)
    Profiler(1, 2).call("broadcast", 8, [0, 1]).save(tmp_path)
    with pytest.raises(InputError, match=r"rank 0 calls allreduce .* rank 1 calls broadcast"):
        import_trace(tmp_path, fabric(2))


def test_refusals_name_the_cause(tmp_path):
    with pytest.raises(InputError, match="16 ranks but the fabric 8 nodes"):
        import_trace(EXAMPLES / "pytorch.json", fabric(8))
    with pytest.raises(InputError, match="--fabric"):
        import_trace(EXAMPLES / "pytorch.json")
    with pytest.raises(InputError, match="no event has a `Collective name`"):
        import_trace(Profiler(0, 2).compute(5).save(tmp_path), fabric(2))
