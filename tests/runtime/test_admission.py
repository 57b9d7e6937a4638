"""Which calls the controller grants, with real ranks in threads."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from runtime_support import Cluster, allgather, allreduce, announce, solved

ALL = (0, 1, 2, 3)
HALVES = [[0, 1], [2, 3]]


def collective(kind, elements, **fields):
    own = {"kind": kind, "size": 8 * elements, "dtype": "int64", "algorithm": "halving_doubling"}
    return own | fields


def half_of(shim):
    return tuple(HALVES[shim.rank // 2])


@pytest.fixture(scope="module")
def two_calls():
    return solved(4, [collective("allreduce", 1000), collective("allgather", 400)], switches=1)


@pytest.fixture(scope="module")
def halves_then_all():
    calls = [collective("allreduce", 100, groups=HALVES), collective("allreduce", 1000)]
    return solved(4, calls, switches=1)


def test_a_plan_covers_smaller_calls_iteration_after_iteration(two_calls, tmp_path):
    def program(shim):
        sizes = (1000, 100), (1, 1), (0, 0), (999, 33)
        return [allreduce(shim, ALL, a) and allgather(shim, ALL, b) for a, b in sizes]

    assert Cluster(two_calls, tmp_path).run(program) == [[True] * 4] * 4


def test_a_larger_call_is_declined_and_the_next_one_is_still_covered(two_calls, tmp_path):
    def program(shim):
        granted = [allreduce(shim, ALL, 1001), allgather(shim, ALL, 100), allreduce(shim, ALL, 9)]
        return granted, shim.report().packet

    expected = [False, True, True], {"allreduce: larger than planned": 1}
    assert Cluster(two_calls, tmp_path).run(program) == [expected] * 4


def test_a_call_out_of_order_is_declined_and_keeps_the_place(two_calls, tmp_path):
    def program(shim):
        granted = [allgather(shim, ALL, 5), allreduce(shim, ALL, 5), allgather(shim, ALL, 5)]
        return granted, shim.report().packet

    expected = [False, True, True], {"allgather: out of order": 1}
    assert Cluster(two_calls, tmp_path).run(program) == [expected] * 4


def test_a_call_that_no_order_would_cover_is_not_said_to_be_out_of_order(tmp_path):
    schedule = solved(4, [collective("allreduce", 1000, dtype="float32")])

    def program(shim):
        return allreduce(shim, ALL, 5), shim.report().packet

    expected = False, {"allreduce: wider than the planned dtype": 1}
    assert Cluster(schedule, tmp_path).run(program) == [expected] * 4


def test_after_a_miss_a_call_takes_the_tightest_slot(tmp_path):
    schedule = solved(4, [collective("allreduce", size) for size in (1000, 400, 4)])

    def program(shim):
        return [allreduce(shim, ALL, size) for size in (2000, 3, *(900, 300, 3) * 2)]

    assert Cluster(schedule, tmp_path).run(program) == [[False] + [True] * 7] * 4


def test_one_split_too_large_sends_every_rank_to_the_packet_network(tmp_path):
    matrix = np.full((4, 4), 10)
    call = {"kind": "alltoallv", "dtype": "int64", "matrix": (8 * matrix).tolist()}
    larger, smaller = matrix.copy(), np.random.default_rng(0).integers(0, 11, (4, 4))
    larger[0, 1] += 1

    def exchange(shim, counts):
        sent = [np.full(counts[shim.rank, to], 10 * shim.rank + to) for to in ALL]
        received = [np.full(counts[source, shim.rank], -1) for source in ALL]
        granted = announce(shim, "alltoall", ALL, sent, received)()
        return granted and all((own == 10 * n + shim.rank).all() for n, own in enumerate(received))

    results = Cluster(solved(4, [call]), tmp_path).run(
        lambda shim: [exchange(shim, counts) for counts in (larger, smaller, matrix)]
    )
    assert results == [[False, True, True]] * 4


def test_a_declined_group_does_not_hold_up_the_others(halves_then_all, tmp_path):
    def program(shim):
        size = 101 if shim.rank < 2 else 100
        return allreduce(shim, half_of(shim), size), allreduce(shim, ALL, 1000)

    cluster = Cluster(halves_then_all, tmp_path, patience_s=None)
    assert cluster.run(program) == [(False, True)] * 2 + [(True, True)] * 2


def test_a_call_that_never_comes_is_waited_for_ever_less(halves_then_all, tmp_path):
    def program(shim):
        return all(allreduce(shim, ALL, 1000) for _ in range(130))

    # Waiting in full each time would take over a minute, and the cluster gives up before that.
    assert Cluster(halves_then_all, tmp_path, patience_s=0.5).run(program) == [True] * 4


def test_ranks_in_any_order_of_planned_and_other_calls_get_right_results(tmp_path):
    calls = [
        collective("allreduce", 100, groups=HALVES),
        collective("allgather", 200, after=[]),
        collective("allreduce", 300, after=[0]),
        collective("allgather", 50, groups=[[0, 2], [1, 3]], after=[]),
    ]
    schedule = solved(
        4, calls, "repeat", bandwidth="1 Gbps", latency="1 us", reconfiguration="1 us"
    )

    def program(shim):
        random, granted = np.random.default_rng(1), 0
        for _ in range(200):
            groups = [ALL, half_of(shim), (shim.rank % 2, shim.rank % 2 + 2)]
            call, nodes = (allreduce, allgather)[random.integers(2)], groups[random.integers(3)]
            sizes, present = random.integers(0, 120, 4), random.random(4) < 0.8
            if present[nodes[0]]:
                granted += call(shim, nodes, int(sizes[nodes[0]]))
        return granted

    assert min(Cluster(schedule, tmp_path, patience_s=0.005).run(program)) > 20


@pytest.fixture(scope="module")
def message():
    call = {"kind": "sendrecv", "size": 800, "pairs": [[0, 1]], "algorithm": "direct"}
    return solved(2, [call])


def test_messages_are_matched_by_tag(message, tmp_path):
    def program(shim):
        data = {tag: np.full(100, tag if shim.rank == 0 else 0) for tag in (1, 2)}
        ends = {}
        for tag in (1, 2) if shim.rank == 0 else (2, 1):
            sides = ([data[tag]], []) if shim.rank == 0 else ([], [data[tag]])
            ends[tag] = announce(shim, "pair", (0, 1), *sides, tag=tag)
        with ThreadPoolExecutor(2) as threads:
            return list(threads.map(lambda tag: ends[tag]() and set(data[tag]), (1, 2)))

    assert Cluster(message, tmp_path).run(program) == [[{1}, {2}]] * 2


def test_a_send_that_may_not_wait_goes_ahead_and_its_receive_follows_it(message, tmp_path):
    def program(shim):
        data = np.full(100, shim.rank)
        if shim.rank == 0:
            first = announce(shim, "pair", (0, 1), [data], [], tag=0, eager=True)()
            everyone.wait()
            return first, announce(shim, "pair", (0, 1), [data], [], tag=0)()
        everyone.wait()
        return tuple(announce(shim, "pair", (0, 1), [], [data])() for _ in range(2))

    everyone = Barrier(2)
    assert Cluster(message, tmp_path, patience_s=0.05).run(program) == [(False, True)] * 2


def test_a_rank_that_bypasses_releases_its_peer(message, tmp_path):
    def program(shim):
        if shim.rank == 0:
            time.sleep(0.05)
            return shim.bypass("messages")
        return announce(shim, "pair", (0, 1), [], [np.zeros(100, np.int64)])()

    assert Cluster(message, tmp_path).run(program) == [None, False]
