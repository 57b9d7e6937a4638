"""Many collectives together, and fabrics whose switches do not all reach every node."""

import pytest
from execution import check_plans
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import custom, job_of, solved

import swot
from swot.models.collective import ALGORITHMS
from swot.optimizer.attempt import attempt
from swot.optimizer.iteration.variants import Variants

ROWS, COLUMNS = {"size": 4}, {"size": 4, "stride": 4}
SERVERS = {"size": 4, "bandwidth": "3600 Gbps", "latency": "2 us"}


def allreduce(groups=None, **fields):
    return {"kind": "allreduce", "size": "8 MB", "groups": groups, **fields}


def changes(schedule):
    return [e for own in schedule.switches for e in own.events if e.type == "reconfigure"]


def test_switches_change_during_compute():
    alone_us = solved(allreduce(ROWS), nodes=16, switches=3).completion_time_us
    both = solved(allreduce(ROWS), allreduce(COLUMNS, delay="200 us"), nodes=16, switches=3)
    assert changes(both)
    assert both.exposed_us == pytest.approx(2 * alone_us)


def test_switches_are_set_aside_when_changing_costs_too_much():
    layer = [allreduce(ROWS), {"kind": "alltoall", "size": "8 MB", "groups": COLUMNS}]
    schedule = solved(*layer * 20, nodes=16, switches=4, reconfiguration="25 ms", start="repeat")
    assert not changes(schedule)


def test_collectives_on_the_same_groups_share_their_circuits():
    kinds = ["allgather", "alltoall", "reduce_scatter", "broadcast"]
    schedule = solved(
        *({"kind": kind, "size": "1 MB"} for kind in kinds),
        nodes=24,
        switches=4,
        reconfiguration="25 ms",
    )
    assert not changes(schedule)


def test_a_pipeline_is_offered_one_switch_turned_round_for_the_way_back():
    stages = {"kind": "sendrecv", "size": "64 MB", "groups": COLUMNS}
    forward = stages | {"pairs": [[0, 1], [1, 2], [2, 3]]}
    backward = stages | {"pairs": [[1, 0], [2, 1], [3, 2]]}
    tried = attempt(job_of(allreduce(ROWS), forward, backward, nodes=16, switches=3), None)
    on_one_switch = [
        option.time_us
        for option in Variants(tried.setup, tried.menus).of(tried.menus[-1])
        if len({piece.link for piece in option.table.pieces}) == 1
    ]
    assert min(on_one_switch) == pytest.approx(20 + 1280)


def test_many_sizes_share_a_few_designs_and_each_gives_its_result():
    kinds = [{"kind": kind} for kind in ("allreduce", "alltoall", "broadcast")]
    kinds += [
        {"kind": "sendrecv", "pairs": [[0, 1], [0, 4]]},
        {"kind": "alltoall", "groups": {"size": 3}},
    ]
    drawn = [kinds[n % 5] | {"size": 4 * (17_000 + 131 * n), "dtype": "int32"} for n in range(60)]
    schedule = solved(*drawn, nodes=6, switches=3, bandwidth="10 Gbps", reconfiguration="25 ms")
    assert sum(bool(result.contenders) for result in schedule.collectives) <= 20
    check_plans(schedule)


def test_concurrent_groups_overlap_on_the_same_switches():
    halves = [allreduce([group], after=[]) for group in ([0, 1, 2, 3], [4, 5, 6, 7])]
    assert solved(*halves).completion_time_us == pytest.approx(solved(halves[0]).completion_time_us)


@pytest.mark.parametrize(("start", "changes_paid"), [("preset", 1), ("cold", 2), ("repeat", 2)])
def test_how_a_job_starts(start, changes_paid):
    schedule = solved(custom((1, 50_000), (2, 50_000)), switches=1, start=start, link_up="30 us")
    assert schedule.completion_time_us == pytest.approx(2 * 21 + 230 * changes_paid)


def test_a_repeating_job_changes_back_during_its_first_compute():
    steps = custom((1, 50_000), (2, 50_000)) | {"delay": "300 us"}
    assert solved(steps, switches=1, start="repeat").completion_time_us == pytest.approx(542)


def test_what_can_stay_in_a_server_does():
    schedule = solved(allreduce(ROWS), nodes=16, switches=[{"rails": 4}], servers=SERVERS)
    assert schedule.local and not any(timeline.events for timeline in schedule.switches)


def test_a_cluster_larger_than_a_switch_runs_over_rails():
    fabric = {"nodes": 32, "switches": [{"rails": 4, "count": 2}], "ports": 8, "servers": SERVERS}
    schedule = solved(allreduce(size="256 MB"), **fabric)
    assert schedule.gap < 0.4
    check_plans(solved(allreduce(size=4004, dtype="int32"), **fabric))


def test_a_failed_switch_is_left_out():
    schedule = solved(allreduce(), switches=3, failed=[1])
    assert not schedule.switches[1].events
    assert schedule.completion_time_us == solved(allreduce(), switches=2).completion_time_us


@pytest.mark.parametrize(
    ("collective", "fabric", "message"),
    [
        (allreduce(), {"switches": [{"leaves": 2}]}, "no path joins node 0 to node 4"),
        (allreduce(), {"switches": 1, "failed": [0]}, "no path joins node 0 to node 1"),
        (custom((1, 100)), {"duplex": True}, "switch 0 is duplex.*pair the nodes off"),
        (custom((1, 100)), {"switches": [{"leaves": 2}]}, "joins node 3 to node 4"),
        (
            allreduce(algorithm="ring"),
            {"switches": [{"rails": 4}], "servers": SERVERS},
            r"algorithm: no working switch joins node 3 to node 4.*auto",
        ),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(collective, fabric, message):
    with pytest.raises(swot.InputError, match=rf"collectives\[0\].*{message}"):
        solved(collective, **fabric)


FABRICS = [
    {"switches": 1},
    {"switches": 3, "duplex": True},
    {"switches": [{}, {"bandwidth": "300 Mbps"}, {"latency": "90 us", "duplex": True}]},
    {"switches": [{"link_up": "1 ms"}, {"leaves": 2, "count": 2}]},
    {"switches": [{}, {"attached": [0, 2, 3, 7, 11]}, {"attached": [1, 2, 9]}]},
    {"switches": 2, "servers": SERVERS},
]
GROUPS = [None, {"size": 4}, {"size": 3, "stride": 4}, [[5, 0, 9], [2, 11, 3, 4, 8]]]


@st.composite
def collectives(draw, position):
    kind = draw(st.sampled_from([*ALGORITHMS, "compute"]))
    own = {"kind": kind, "delay": draw(st.sampled_from(["0 us", "70 us"]))}
    own["after"] = draw(st.none() | st.lists(st.integers(0, position - 1))) if position else None
    if kind == "compute":
        return own
    own |= {"dtype": "int32", "groups": draw(st.sampled_from(GROUPS))}
    own["algorithm"] = draw(st.sampled_from(["auto", "auto", *ALGORITHMS[kind]]))
    if kind == "alltoallv":
        sizes = map(
            len, swot.Collective(kind="allreduce", size=0, groups=own["groups"]).members(12)
        )
        own["matrices"] = [
            [[4 * ((a * 7 + b + group) % 5) ** 3 for b in range(size)] for a in range(size)]
            for group, size in enumerate(sizes)
        ]
    else:
        own["size"] = 4 * draw(st.sampled_from([1, 7, 1200, 5003]))
    return own | ({"pairs": [[0, 1], [0, 2], [2, 0]]} if kind == "sendrecv" else {})


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.tuples(*map(collectives, range(3))),
    st.sampled_from(FABRICS),
    st.sampled_from(["preset", "cold", "repeat"]),
    st.sampled_from(["0 us", "200 us", "25 ms"]),
)
def test_any_job_runs_and_beats_its_baselines(drawn, fabric, start, delay):
    schedule = solved(
        *drawn, nodes=12, bandwidth="1 Gbps", reconfiguration=delay, start=start, **fabric
    )
    for baseline_us in (schedule.baselines.one_shot_us, schedule.baselines.strawman_us):
        assert baseline_us is None or schedule.completion_time_us <= baseline_us * (1 + 1e-9)
    check_plans(schedule)
