from runtime_support import job

import swot
from swot.runtime.protocol import Shape
from swot.runtime.shim.recorded_job import Logged, recorded_job

FABRIC = swot.Fabric.model_validate(job(4, [])["fabric"])
ALL = (0, 1, 2, 3)


def recorded(calls_of, keep_all=False, together=False):
    """Each call takes 10 us and is followed by 90 of compute, unless all are made `together`."""
    logs = [
        [
            Logged(
                "", Shape(family=family, members=members, sizes=sizes), "uint8", True, at, at + 10
            )
            for n, (family, members, sizes) in enumerate(calls_of(rank))
            for at in [1000 + n * (1 if together else 100)]
        ]
        for rank in ALL
    ]
    return recorded_job(logs, FABRIC, keep_all=keep_all)[0]


def training(rank):
    half = (0, 1) if rank < 2 else (2, 3)
    step = [("allgather", half, (8, 8))] * 5 + [("allreduce", ALL, (64,))]
    return [("allreduce", ALL, (999,)), *step * 4, ("allreduce", ALL, (4,))]


def test_a_training_loop_is_folded_to_one_iteration():
    found = recorded(training)
    assert [(own.kind, own.size) for own in found.collectives] == [("allgather", 16)] * 5 + [
        ("allreduce", 64)
    ]
    assert found.collectives[0].groups == ((0, 1), (2, 3))
    assert {own.delay for own in found.collectives} == {90}
    assert found.start == "repeat"


def test_all_calls_can_be_kept():
    assert len(recorded(training, keep_all=True).collectives) == 26


def test_changing_expert_routing_is_planned_at_its_largest():
    def calls_of(rank):
        return [
            ("alltoall", ALL, tuple((rank + to + batch) % 5 for to in ALL) * 2)
            for batch in range(3)
        ]

    [exchange] = recorded(calls_of).collectives
    expected = [[max((a + b + batch) % 5 for batch in range(3)) for b in ALL] for a in ALL]
    assert [list(row) for row in exchange.matrices[0]] == expected


def test_messages_under_way_together_make_one_sendrecv():
    def calls_of(rank):
        return [("pair", (rank, (rank + 1) % 4), (32,)), ("pair", ((rank - 1) % 4, rank), (40,))]

    for together in (True, False):  # the second is a cycle: every rank sends first
        [ring] = recorded(calls_of, together=together).collectives
        assert (ring.size, ring.pairs) == (32, ((0, 1), (1, 2), (2, 3), (3, 0)))


def test_a_script_without_collectives_has_no_job():
    assert recorded(lambda rank: []) is None
