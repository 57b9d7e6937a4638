"""A schedule written by hand passes, and each way of breaking one is caught."""

import copy
import tracemalloc

import numpy as np
import pytest
from execution import check_plans
from jobs import custom, job_of, solved

import swot
from swot.models.table import Table
from swot.optimizer.verifier import loads


def table(rows):
    return Table.of(np.array(rows)).model_dump(mode="json")


def by_hand():
    """An alltoallv on a path 0 -> 1 -> 2 -> 3: position 1 relays, and 2 relays part of that on."""
    matrix = [[0, 400, 800, 400], [0, 0, 0, 0], [0, 0, 0, 1200], [0, 0, 0, 0]]
    job = job_of({"kind": "alltoallv", "matrix": matrix, "dtype": "int32"}, nodes=4)

    def send(step, size, start_us):
        return {
            "type": "transmit",
            "step": step,
            "bytes": size,
            "start_us": start_us,
            "end_us": start_us + 21,
        }

    parcels = [[0, 1, 100], [0, 2, 200], [0, 3, 100], [2, 3, 300]]
    paths = [[0, -1, -1], [0, 1, -1], [0, 1, 2], [0, -1, -1]]
    result = {
        "algorithm": "by hand",
        "ready_us": 0,
        "end_us": 63,
        "scratch_bytes": 2800,
        "movements": [{"groups": None, "flow": 0, "hops": [[0], [1], [2]]}],
    }
    return {
        "job": job.model_dump(mode="json"),
        "completion_time_us": 63,
        "exposed_us": 63,
        "lower_bound_us": 20,
        "graph_lower_bound_us": 60,
        "status": "feasible",
        "baselines": {"one_shot_us": None, "strawman_us": None, "ideal_us": None},
        "assumed": {},
        "collectives": [result],
        "circuits": [{"peers": [1, None, 3, None]}, {"peers": [None, 2, None, None]}, {"shift": 1}],
        "steps": [
            {"collective": 0, "circuit": 0, "bytes": 1600, "after": []},
            {"collective": 0, "circuit": 1, "bytes": 1200, "after": [0]},
            {"collective": 0, "circuit": 0, "bytes": 400, "after": [1]},
        ],
        "switches": [
            {"initial": 2, "events": [send(0, 1000, 0), send(1, 1200, 21)]},
            {"initial": 0, "events": [send(0, 600, 0), send(2, 400, 42)]},
        ],
        "local": [],
        "flows": [{"type": "routes", "parcels": table(parcels), "paths": table(paths)}],
    }


def changed(schedule, changes):
    schedule = copy.deepcopy(schedule)
    for path, value in changes.items():
        *way, last = (int(part) if part.isdigit() else part for part in path.split("."))
        place = schedule
        for part in way:
            place = place[part]
        place[last] = value
    return swot.Schedule.model_validate(schedule)


def test_an_irregular_graph_with_relays_is_proved_and_runs():
    schedule = changed(by_hand(), {})
    swot.verify(schedule)
    check_plans(schedule)


RECONFIGURE = {"type": "reconfigure", "circuit": 2, "start_us": 0, "end_us": 200}
FAULTS = {
    "wrong circuit": {"switches.1.initial": 1},
    "too quick": {"switches.0.events.0.end_us": 20},
    "busy port": {"switches.1.events.0.end_us": 43},
    "is dark": {"switches.0.events.0": RECONFIGURE},
    "reconfigured while it sends": {"switches.0.events.1": RECONFIGURE | {"start_us": 5}},
    "time order": {"switches.1.events.0.start_us": 50},
    "carries 1596 of 1600": {"switches.1.events.0.bytes": 596},
    "splits an element": {"switches.1.events.0.bytes": 601, "switches.0.events.0.bytes": 999},
    "starts before it is ready": {"switches.1.events.1.start_us": 30},
    "sent on before it has arrived": {"switches.1.events.1.start_us": 30, "steps.2.after": []},
    "must carry 300 elements": {"steps.1.bytes": 800, "switches.0.events.1.bytes": 800},
    "misses its destination": {"flows.0.paths": table([[0, -1], [0, 1], [0, 1], [0, -1]])},
    "not part of": {"flows.0.paths": table([[1], [0], [0], [0]])},
    "do not add up": {"job.collectives.0.matrix.1.0": 4},
    "no step carries": {"flows.0.paths": table([[3], [0], [0], [0]])},
    "carries no hop|no step carries": {"collectives.0.movements.0.hops": [[0], [1]]},
    "two hops": {"collectives.0.movements.0.hops": [[0], [1], [0]]},
    "damaged": {"flows.0.paths.data": "AAAA"},
    "completion time": {"completion_time_us": 62},
    "exposed time": {"exposed_us": 60},
    "above `max_scratch`": {"job.max_scratch": 2799},
    "joins no nodes": {"circuits.1": {"shift": 0}},
    "after a step that is not": {"steps.1.after": [7]},
    "lower bound is above": {"lower_bound_us": 64},
    "status is optimal": {"status": "optimal"},
    "reported times": {"collectives.0.end_us": 60},
    "cold start": {"job.start": "cold"},
    "has failed": {"job.fabric.failed": [1]},
    "is duplex": {"job.fabric.duplex": True},
    "not wired to": {"job.fabric.attached": [0, 1, 2]},
    "step 0 starts before": {"job.collectives.0.delay": "1 us"},
    "more than one node": {"circuits.0.peers": [1, None, 1, None]},
    "no circuit 9": {"steps.0.circuit": 9},
    "2 timelines for 3": {"job.fabric.switches": 3},
    "no servers": {"local": [{"step": 0, "bytes": 4, "start_us": 0, "end_us": 21}]},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_schedule_is_caught(fault):
    with pytest.raises(swot.InvalidScheduleError, match=fault):
        swot.verify(changed(by_hand(), FAULTS[fault]))


def test_a_node_outside_the_groups_may_not_send():
    tree = {"kind": "broadcast", "algorithm": "tree", "size": 8, "groups": [[0, 1]]}
    schedule = solved(tree, nodes=4).model_dump(mode="json")
    with pytest.raises(swot.InvalidScheduleError, match=r"node 2 sends .* no part in"):
        swot.verify(changed(schedule, {"circuits.0": {"peers": [1, None, 0, None]}}))


def test_groups_that_keep_different_amounts_may_not_share_a_movement():
    exchange = {"kind": "alltoallv", "matrices": [[[0, 8], [4, 0]]] * 2, "groups": {"size": 2}}
    schedule = solved(exchange, nodes=4).model_dump(mode="json")
    with pytest.raises(swot.InvalidScheduleError, match="different matrices"):
        swot.verify(changed(schedule, {"job.collectives.0.matrices.1": [[40, 8], [4, 0]]}))


def test_a_small_file_of_many_nodes_takes_little_memory():
    alltoall = {"kind": "alltoall", "size": 2**30}
    schedule = by_hand() | {"job": job_of(alltoall, nodes=16_384).model_dump(mode="json")}
    tracemalloc.start()
    with pytest.raises(swot.InvalidScheduleError, match="do not add up"):
        swot.verify(changed(schedule, {"circuits": [{"shift": 1}] * 3}))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**24


def test_loads_are_the_same_where_only_used_ports_are_listed(monkeypatch):
    monkeypatch.setattr(loads, "_MOST_PORTS_IN_A_TABLE", 0)
    swot.verify(changed(by_hand(), {}))
    with pytest.raises(swot.InvalidScheduleError, match="must carry 300 elements"):
        swot.verify(changed(by_hand(), FAULTS["must carry 300 elements"]))


def test_a_repeating_job_must_restore_its_circuits():
    schedule = solved(custom((1, 100), (2, 100)), switches=1).model_dump(mode="json")
    with pytest.raises(swot.InvalidScheduleError, match="does not end on the circuit"):
        swot.verify(changed(schedule, {"job.start": "repeat"}))


@pytest.mark.parametrize(
    ("fault", "changes"),
    [
        ("changed size", {"job.collectives.0.steps.0.size": 99}),
        ("changed circuit", {"job.collectives.0.steps.0.circuit.shift": 3}),
        ("lost a dependency", {"steps.1.after": []}),
    ],
)
def test_custom_steps_stay_as_asked(fault, changes):
    schedule = solved(custom((1, 100), (2, 100))).model_dump(mode="json")
    with pytest.raises(swot.InvalidScheduleError, match=fault):
        swot.verify(changed(schedule, changes))


def test_symmetry_is_checked_rather_than_trusted():
    ring = solved({"kind": "allgather", "algorithm": "ring", "size": 600}, nodes=6)
    with pytest.raises(swot.InvalidScheduleError, match="lacks the symmetry"):
        swot.verify(
            changed(ring.model_dump(mode="json"), {"circuits.0": {"peers": [1, 2, 3, 5, 0, 4]}})
        )


@pytest.mark.parametrize(
    ("kind", "algorithm", "nodes", "elements"),
    [
        ("allreduce", "halving_doubling", 6, 40),
        ("allreduce", "recursive_doubling", 6, 5),
        ("allreduce", "auto", 4, 8),
        ("allreduce", "auto", 7, 700_000),
        ("reduce_scatter", "auto", 11, 5000),
        ("allgather", "ring", 5, 3),
        ("alltoall", "bruck", 7, 2),
        ("alltoall", "auto", 9, 900),
        ("broadcast", "auto", 7, 400_000),
        ("reduce", "binomial_tree", 7, 9),
    ],
)
def test_a_tampered_flow_is_refused_or_still_gives_the_result(kind, algorithm, nodes, elements):
    collective = {"kind": kind, "algorithm": algorithm, "size": 4 * elements, "dtype": "int32"}
    schedule = solved(collective, nodes=nodes, switches=3)
    written, chance, refused = schedule.model_dump(mode="json"), np.random.default_rng(0), 0
    tables = {name: own for name, own in schedule.flows[0] if isinstance(own, Table)}
    for attempt in range(40):
        name = list(tables)[attempt % len(tables)]
        values = tables[name].unpack().copy()
        values.flat[chance.integers(values.size)] += chance.choice([-2, -1, 1, 2])
        tampered = changed(written, {f"flows.0.{name}": table(values.astype(int))})
        try:
            swot.verify(tampered)
        except swot.InvalidScheduleError:
            refused += 1
        else:
            check_plans(tampered, scratch_as_reported=False)
    assert refused > 20
