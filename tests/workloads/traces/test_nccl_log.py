import pytest
from trace_samples import EXAMPLES, fabric, kinds, said

from swot.models.errors import InputError
from swot.workloads.traces import import_trace

LINES = (EXAMPLES / "nccl.log").read_text().splitlines()


def imported(tmp_path, lines, nodes=4):
    (tmp_path / "log").write_text("\n".join(lines))
    return import_trace(tmp_path / "log", fabric(nodes))


def call(name, count, peer=0, comm="0xa0", ranks=2, pid=1):
    return (
        f"host:{pid}:{pid} [0] NCCL INFO {name}: opCount 0 sendbuff (nil) recvbuff 0x1 "
        f"count {count} datatype 1 op 0 root {peer} comm {comm} [nranks={ranks}] stream 0x2"
    )


def init(rank):
    return (
        f"host:{rank}:{rank} [0] NCCL INFO comm 0xa0 rank {rank} nranks 2 cudaDev {rank} "
        f"busId {rank}000 commId 0x77 - Init COMPLETE"
    )


def test_init_lines_place_every_rank(tmp_path):
    job = imported(tmp_path, LINES).job
    assert [(c.kind, c.size, c.dtype, c.groups) for c in job.collectives] == [
        ("broadcast", 8192, "int64", None),
        ("allgather", 2**22, "bfloat16", ((0, 2), (1, 3))),
        ("reduce_scatter", 2**23, "float32", ((0, 2), (1, 3))),
        ("allreduce", 2**24, "float32", None),
    ]
    assert job.collectives[0].root == 1


def test_a_file_for_each_rank_gives_the_same_job(tmp_path):
    for pid in range(700, 704):
        (tmp_path / f"{pid}.log").write_text("\r\n".join(x for x in LINES if f":{pid}:" in x))
    assert import_trace(tmp_path, fabric(4)) == import_trace(EXAMPLES / "nccl.log", fabric(4))


@pytest.mark.parametrize("between", ["\r", " "])
def test_messages_may_share_a_line(tmp_path, between):
    assert imported(tmp_path, [between.join(LINES)]) == imported(tmp_path, LINES)


def test_without_init_lines_each_call_counts_once_and_the_guess_is_told(tmp_path):
    result = imported(tmp_path, [line for line in LINES if "Init" not in line])
    assert sum(kinds(result.job).values()) == 4
    assert said(result, "a communicator of 2 has its ranks 1 apart")


def test_one_rank_s_position_shows_the_stride(tmp_path):
    result = imported(tmp_path, [line for line in LINES if ":701:" in line])
    assert result.job.collectives[1].groups == ((0, 2), (1, 3))


def test_two_ranks_in_one_process_are_not_counted_twice(tmp_path):
    lines = [call("AllReduce", n, comm=comm) for n in (8, 16) for comm in ("0xa0", "0xb0")]
    assert [entry.size for entry in imported(tmp_path, lines, 2).job.collectives] == [8, 16]


def test_sends_and_receives_become_an_alltoall_or_a_sendrecv(tmp_path):
    lines, sizes = [init(0), init(1)], [[1, 5], [7, 2]]
    for rank in (0, 1):
        for peer in (0, 1):
            lines.append(call("Send", sizes[rank][peer], peer, pid=rank))
            lines.append(call("Recv", sizes[peer][rank], peer, pid=rank))
    lines += [call("Recv", 9, 1, pid=0), call("Send", 9, 0, pid=1)]
    uneven, single = imported(tmp_path, lines, 2).job.collectives
    assert uneven.matrix == ((1, 5), (7, 2))
    assert (single.pairs, single.size) == (((1, 0),), 9)


def test_a_gather_of_sends_leaves_out_the_root_s_own(tmp_path):
    root = [call("Recv", 9, 0, pid=0), call("Recv", 9, 1, pid=0), call("Send", 9, 0, pid=0)]
    for lines in (root, [init(0), init(1), *root, call("Send", 9, 0, pid=1)]):
        result = imported(tmp_path, lines, 2)
        assert [entry.pairs for entry in result.job.collectives] == [((1, 0),)]
        assert said(result, "from a rank to itself (2)")


def test_a_rank_that_no_init_line_places_keeps_its_sends_to_rank_0(tmp_path):
    job = imported(tmp_path, [call("Recv", 9, 0), call("Send", 5, 0)], 2).job
    assert [(c.pairs, c.size) for c in job.collectives] == [(((1, 0),), 9), (((0, 1),), 5)]


def test_ranks_may_all_post_a_receive_before_their_send(tmp_path):
    lines = [init(0), init(1)]
    for rank in (0, 1):
        lines += [call(name, 9, 1 - rank, pid=rank) for name in ("Recv", "Send")]
    [exchange] = imported(tmp_path, lines, 2).job.collectives
    assert (exchange.pairs, exchange.size) == (((1, 0), (0, 1)), 9)


def test_a_log_that_is_cut_short_says_what_it_lost(tmp_path):
    result = imported(tmp_path, [*LINES[:-1], LINES[-1][:80]])
    assert "allreduce" not in kinds(result.job)
    assert said(result, "cut short or garbled (1)")
    assert said(result, "other ranks did not record (3)")


def test_a_log_without_calls_names_the_setting(tmp_path):
    with pytest.raises(InputError, match="NCCL_DEBUG_SUBSYS=INIT,COLL"):
        imported(tmp_path, LINES[:8])
