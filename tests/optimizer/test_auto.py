"""Every family gives the right result, and `auto` keeps its promises."""

import numpy as np
import pytest
from execution import check_plans
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import job_of, solved

import swot
from swot.models.collective import ALGORITHMS
from swot.optimizer import menu
from swot.optimizer.algorithms import families
from swot.optimizer.scheduling.network import Network
from swot.optimizer.tasks import teams_of

SEEDED = settings(max_examples=40, derandomize=True, deadline=None, database=None)
SIZED = [kind for kind in ALGORITHMS if kind not in ("alltoallv", "sendrecv")]
RAILS = {
    "switches": [{"count": 2, "rails": 3}],
    "servers": {"size": 3, "bandwidth": "200 Mbps", "latency": "1 us"},
}


def skewed(nodes, seed=0):
    chance = np.random.default_rng(seed)
    matrix = 4 * chance.poisson(chance.lognormal(4, 1, nodes), (nodes, nodes))
    matrix[chance.random((nodes, nodes)) < 0.3], matrix[1] = 0, 0
    return matrix


@pytest.mark.parametrize(
    ("family", "kind", "elements", "fabric", "name"),
    [
        *(("cayley", kind, 5003, {"nodes": 18}, "cayley") for kind in SIZED),
        *(("kautz", kind, 5003, {"nodes": 13}, "kautz") for kind in SIZED),
        *(("mesh", kind, 5003, {"nodes": 9, "duplex": True}, "mesh") for kind in SIZED),
        *(("dissemination", kind, 503, {"nodes": 17}, "dissemination") for kind in SIZED),
        ("cayley", "alltoall", 5, {"nodes": 16}, "cayley"),
        ("cayley", "alltoall", 50_003, {"nodes": 20}, "cayley in"),
        ("cayley", "allgather", 5003, {"nodes": 12, "duplex": True}, "cayley"),
        ("stages", "alltoall", 503, {"nodes": 16}, "stages 4x4"),
        ("stages", "allreduce", 50_003, {"nodes": 12, **RAILS}, "stages 4x3 in"),
        ("stages", "alltoall", 50_003, {"nodes": 12, **RAILS}, "stages 4x3 in"),
        ("butterfly", "allreduce", 3, {"nodes": 18}, "de Bruijn butterfly"),
        ("butterfly", "allreduce", 301, {"nodes": 27}, "de Bruijn butterfly in"),
        ("butterfly", "allreduce", 2001, {"nodes": 8, "duplex": True}, "butterfly 2x2x2 in"),
        ("gather_sum", "allreduce", 7, {"nodes": 11}, "gather and sum"),
        ("direct", "alltoall", 5003, {"nodes": 8}, "direct"),
        ("direct", "alltoall", 5003, {"nodes": 7, "duplex": True}, "direct in pairs"),
        ("direct", "alltoallv", None, {"nodes": 9}, "direct"),
        ("relay", "alltoallv", None, {"nodes": 14}, "relay"),
        ("relay", "alltoallv", None, {"nodes": 9, "duplex": True}, "relay"),
    ],
)
def test_each_family_gives_the_result(monkeypatch, family, kind, elements, fabric, name):
    monkeypatch.setattr(menu, "FAMILIES", (getattr(families, family).propose,))
    monkeypatch.setattr(menu, "ALGORITHMS", {kind: ()})
    data = {"size": 4 * elements} if elements else {"matrix": skewed(fabric["nodes"])}
    slow = {"switches": 3, "bandwidth": "100 Mbps", "reconfiguration": "50 us"}
    schedule = solved({"kind": kind, "dtype": "int32", **data}, **slow | fabric)
    assert schedule.collectives[0].algorithm.startswith(name)
    check_plans(schedule)


@SEEDED
@given(
    kind=st.sampled_from(SIZED),
    nodes=st.integers(2, 40),
    switches=st.integers(1, 9),
    elements=st.integers(1, 8).map(lambda power: 9**power),
    reconfiguration=st.sampled_from(["10 ns", "7 us", "200 us", "25 ms"]),
    start=st.sampled_from(["preset", "preset", "cold", "repeat"]),
)
def test_auto_is_never_slower_than_a_named_algorithm(kind, elements, **fabric):
    collective = {"kind": kind, "size": 4 * elements}
    auto = solved(collective, **fabric)
    for name in ALGORITHMS[kind]:
        named = solved(collective | {"algorithm": name}, **fabric)
        assert auto.completion_time_us <= named.completion_time_us * (1 + 1e-9)
        for baseline_us in (named.baselines.one_shot_us, named.baselines.strawman_us):
            assert named.completion_time_us <= (baseline_us or np.inf) * (1 + 1e-9)


@pytest.mark.parametrize(("nodes", "elements"), [(6, 5), (9, 300), (12, 40_000), (13, 4001)])
def test_an_allreduce_has_the_same_bits_on_every_rank_and_run(nodes, elements):
    schedule = solved(
        {"kind": "allreduce", "size": 4 * elements}, nodes=nodes, switches=3, bandwidth="1 Gbps"
    )
    runs = [check_plans(schedule, seed)[0]["data"].tobytes() for seed in range(3)]
    assert len(set(runs)) == 1


def test_the_same_job_gives_the_same_bytes():
    job = job_of({"kind": "alltoall", "size": "8 MB"}, nodes=30, switches=4)
    assert swot.solve(job).model_dump_json() == swot.solve(job).model_dump_json()


@pytest.mark.parametrize("kind", ["allreduce", "reduce_scatter", "alltoall"])
def test_a_cap_on_scratch_memory_is_kept(kind):
    collective = {"kind": kind, "size": 48_000, "dtype": "int32"}
    fabric = {"nodes": 12, "switches": 3, "bandwidth": "1 Gbps", "reconfiguration": "25 ms"}
    needed = solved(collective, **fabric).collectives[0].scratch_bytes
    capped = solved(collective, max_scratch=needed // 4, **fabric)
    assert 0 < capped.collectives[0].scratch_bytes <= needed // 4
    check_plans(capped)


def test_a_named_algorithm_over_the_cap_is_refused():
    with pytest.raises(swot.InputError, match=r"collectives\[0\].*needs 100 bytes.*max_scratch"):
        solved({"kind": "allreduce", "algorithm": "ring", "size": 800}, max_scratch=50)


def test_compare_schedules_what_solve_rules_out():
    job = job_of({"kind": "allreduce", "size": "32 MB"}, nodes=64, switches=4)
    ruled_out = {c.algorithm: c for c in swot.solve(job).collectives[0].contenders if not c.time_us}
    timed = {c.algorithm: c.time_us for c in swot.compare(job).collectives[0].contenders}
    assert "ring" in ruled_out
    assert all(own.lower_bound_us <= timed[name] * (1 + 1e-9) for name, own in ruled_out.items())


@pytest.mark.parametrize(
    ("kind", "nodes", "best_us"),
    [("alltoall", 5, 20 + 100), ("allgather", 5, 20 + 100), ("allgather", 9, 2 * 20 + 200)],
)
def test_the_bound_over_all_algorithms_is_met_on_easy_fabrics(kind, nodes, best_us):
    schedule = solved({"kind": kind, "size": nodes * 5_000_000}, nodes=nodes, switches=4)
    assert (schedule.status, round(schedule.lower_bound_us, 3)) == ("optimal", best_us)


def test_the_bound_charges_a_piece_for_each_peer():
    alltoall = {"kind": "alltoall", "size": 33 * 5_000_000}
    schedule = solved(alltoall, nodes=33, switches=4, reconfiguration="0 us")
    assert (schedule.status, round(schedule.lower_bound_us, 3)) == ("optimal", 8 * (20 + 100))


@pytest.mark.parametrize(("nodes", "switches"), [(7, 2), (29, 4), (35, 3), (64, 8), (97, 12)])
def test_a_kautz_graph_leaves_no_port_idle(nodes, switches):
    job = job_of({"kind": "allgather", "size": "1 MB"}, nodes=nodes, switches=switches)
    (team,) = teams_of(Network(job.fabric), job.collectives[0], 1.0, {})
    circuits = np.array([peers for _, peers in families.kautz.kautz(team.task).circuits])
    assert (np.sort(circuits, axis=1) == np.arange(nodes)).all()
    for node, peers in enumerate(circuits.T.tolist()):
        wanted = {(-switches * node - i) % nodes for i in range(1, switches + 1)} - {node}
        assert node not in peers and wanted <= set(peers)


def test_a_job_that_would_grow_too_large_is_refused_unbuilt():
    with pytest.raises(swot.InputError, match="too many"):
        solved(*[{"kind": "allreduce", "algorithm": "ring", "size": "1 GB"}] * 99, nodes=16_000)
