"""The named algorithms, and each fault of the SWOT reference code that we must not share."""

import pytest
from execution import check_plans
from jobs import custom, solved

from swot.models.collective import ALGORITHMS

NAMED = [
    (kind, name)
    for kind, names in ALGORITHMS.items()
    for name in names
    if kind not in ("alltoallv", "sendrecv")
]


def sizes(kind, algorithm, nodes, size):
    schedule = solved({"kind": kind, "algorithm": algorithm, "size": size}, nodes=nodes)
    return [step.bytes for step in schedule.steps]


@pytest.mark.parametrize(("kind", "algorithm"), NAMED)
@pytest.mark.parametrize(("nodes", "elements"), [(2, 1), (5, 3), (8, 64_000), (11, 50_021)])
def test_plans_give_the_result_for_any_count_and_size(kind, algorithm, nodes, elements):
    root = {"root": nodes - 1} if kind in ("broadcast", "reduce") else {}
    collective = {"kind": kind, "algorithm": algorithm, "size": 8 * elements, "dtype": "int64"}
    schedule = solved(collective | root, nodes=nodes, switches=3, bandwidth="5 Gbps")
    assert [step.after for step in schedule.steps[1:]] == [
        (n,) for n in range(len(schedule.steps) - 1)
    ]
    check_plans(schedule)


def test_the_papers_example():
    schedule = solved({"kind": "allreduce", "algorithm": "rabenseifner", "size": "32 MB"})
    assert schedule.completion_time_us == pytest.approx(1140)
    assert schedule.baselines.strawman_us == pytest.approx(1480)
    assert schedule.baselines.ideal_us == pytest.approx(680)


def test_a_switch_that_sat_out_a_step_sets_the_circuit_before_it_sends():
    schedule = solved(custom((1, "10 MB"), (2, 100), (2, "40 MB")))
    second = schedule.steps[2].circuit
    carriers = [
        timeline
        for timeline in schedule.switches
        if any(event.type == "transmit" and event.step == 2 for event in timeline.events)
    ]
    assert len(carriers) == 2
    for timeline in carriers:
        set_to = [event.circuit for event in timeline.events if event.type == "reconfigure"]
        assert [timeline.initial, *set_to][-1] == second


def test_a_switch_that_still_holds_a_circuit_does_not_pay_again():
    schedule = solved(custom((1, 50_000), (2, 50_000), (1, 50_000), (2, 50_000)))
    assert schedule.completion_time_us == pytest.approx(4 * 21)


def test_one_shot_uses_only_the_switches_that_exist():
    steps = custom((1, "5 MB"), (2, "5 MB"), (3, "5 MB"))
    assert solved(steps, switches=4).baselines.one_shot_us == pytest.approx(3 * 20 + 250)
    assert solved(steps, switches=2).baselines.one_shot_us is None


def test_node_counts_are_not_rounded_down():
    assert sizes("reduce_scatter", "halving_doubling", 12, 12 * 400) == [2400, 1200, 400, 400]


def test_ring_allreduce_goes_round_twice():
    assert sizes("allreduce", "ring", 6, 2400) == [400] * 10


def test_a_bruck_step_sends_half_of_the_buffer():
    assert sizes("alltoall", "bruck", 16, 6400) == [3200] * 4


def test_allgather_steps_grow():
    assert sizes("allgather", "halving_doubling", 8, 3200) == [400, 800, 1600]


def test_nothing_to_move_takes_no_time():
    schedule = solved(
        {"kind": "allreduce", "size": 0},
        {"kind": "alltoall", "size": 64, "groups": [[3]], "delay": "7 us"},
    )
    assert (schedule.completion_time_us, schedule.steps) == (7, ())
    check_plans(schedule)
