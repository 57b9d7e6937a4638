"""A damaged schedule is refused with one of swot's errors, or else it still gives the result."""

import json
import random
from functools import cache
from unittest import mock

import numpy as np
import pytest
from execution import check_plans
from jobs import custom, solved

import swot
from swot.models.table import Table
from swot.optimizer import menu
from swot.optimizer.algorithms import families
from swot.optimizer.plans import ShimPlanner
from swot.optimizer.reports.perfetto import perfetto
from swot.optimizer.reports.summary import summary
from swot.runtime.drivers.exports import polatis_scpi, sonic_tables

SLOW = {"nodes": 6, "switches": 2, "bandwidth": "100 Mbps", "reconfiguration": "50 us"}
RAILS = {"switches": [{"rails": 2}], "servers": {"size": 2, "bandwidth": "200 Mbps"}}
MATRIX = [[8, 40, 0], [400, 0, 12], [0, 80, 4]]


def sized(kind, elements, **fields):
    return {"kind": kind, "size": 4 * elements, "dtype": "int32", **fields}


def uneven(**fields):
    return {"kind": "alltoallv", "dtype": "int32", **fields}


# By name: the only family that may propose, if any; the collectives; the job's other fields.
SAMPLES = {
    "ring": (None, [sized("allreduce", 20, algorithm="ring")], {"nodes": 4, "start": "cold"}),
    "doubling": (None, [sized("allreduce", 5, algorithm="recursive_doubling")], {}),
    "bruck": (None, [sized("alltoall", 15, algorithm="bruck")], {}),
    "tree": (None, [sized("reduce", 9, algorithm="tree", root=1, groups=[[4, 1, 2]])], {}),
    "cayley": ("cayley", [sized("reduce_scatter", 503)], {}),
    "cayley routes": ("cayley", [sized("alltoall", 503)], {}),
    "kautz": ("kautz", [sized("broadcast", 5003)], {"nodes": 7}),
    "mesh": ("mesh", [sized("allgather", 503)], {"nodes": 5, "duplex": True, "switches": 3}),
    "dissemination": ("dissemination", [sized("allreduce", 53)], {"nodes": 7}),
    "servers": ("stages", [sized("allreduce", 5003)], RAILS),
    "butterfly": ("butterfly", [sized("allreduce", 3)], {"nodes": 8}),
    "gather and sum": ("gather_sum", [sized("allreduce", 7)], {"nodes": 5}),
    "matrices": ("direct", [uneven(matrices=[MATRIX, MATRIX[::-1]], groups={"size": 3})], {}),
    "relay": ("relay", [uneven(matrix=np.kron(MATRIX, [[1, 2], [3, 0]]))], {}),
    "split hops": (
        None,
        [sized("allgather", 10, algorithm="ring", groups=[[0, 1, 2]])],
        {"duplex": True},
    ),
    "custom": (
        None,
        [custom((1, 100), ([3, None, None, 0], 60, []), (2, 9, [0, 1]))],
        {"nodes": 4},
    ),
    "iteration": (
        None,
        [
            sized("allreduce", 40, groups={"size": 2}, delay="30 us"),
            sized("sendrecv", 10, pairs=[[0, 1]], groups=[[0, 3], [1, 4]]),
            {"kind": "compute", "delay": "5 us", "after": [0]},
            sized("allreduce", 40, groups={"size": 2}, after=[1, 2]),
            sized("alltoall", 12, groups=[[0, 1, 2], [3, 4]]),
        ],
        {"start": "repeat", "switches": 3, "failed": [1]},
    ),
}
VALUES = [
    None, True, "", "x", "3", [], {}, [[]], [0], [None], -1, 0, 1, 2, 3, 7, 0.5, 1e-320, 1e17,
    1.7e308, float("nan"), float("inf"), 16_384, 2**31 - 1, 2**46, 2**62 - 1, 10**30, "\ud800",
    "allreduce", "allgather", "alltoall", "broadcast", "reduce", "compute", "custom", "cold",
    "repeat", "int8", "int64", "trees", "routes", "sums", "reconfigure", "optimal", "0 us", "24 h",
]  # fmt: skip


@cache
def sample(name):
    family, collectives, fields = SAMPLES[name]
    if family is None:
        return solved(*collectives, **SLOW | fields).model_dump_json()
    alone = {"FAMILIES": (getattr(families, family).propose,)}
    with mock.patch.multiple(menu, ALGORITHMS={collectives[0]["kind"]: ()}, **alone):
        return solved(*collectives, **SLOW | fields).model_dump_json()


def places(value):
    """Every (holder, key) of a document."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def change_a_field(document, rng):
    every = list(places(document[rng.choice(list(document))])) or list(places(document))
    holder, key = rng.choice(every)
    old, way = holder[key], rng.random()
    if way < 0.1:
        del holder[key]
    elif way < 0.2 and isinstance(holder, list):
        holder.insert(rng.randrange(len(holder)), old)
    elif way < 0.4:
        other, other_key = rng.choice([place for place in every if place[1] == key])
        holder[key] = json.loads(json.dumps(other[other_key]))
    elif way < 0.7 and type(old) in (int, float):
        holder[key] = rng.choice([old + 1, old - 1, old + 4, old - 4, old * 2, old // 2])
    else:
        holder[key] = json.loads(json.dumps(rng.choice(VALUES)))


def change_a_table(document, rng):
    tables = [(own, key) for own in document["flows"] for key in own if "shape" in (own[key] or "")]
    if not tables:
        return
    flow, key = rng.choice(tables)
    values = Table(**flow[key]).unpack().astype(np.int64)
    one, other, way = rng.randrange(values.size), rng.randrange(values.size), rng.random()
    if way < 0.4:
        values.flat[one] = rng.choice([-2, -1, 0, 1, 127, 2**40, 2**63 - 1, values.flat[other]])
    elif way < 0.6:
        values.flat[[one, other]] = values.flat[[other, one]]
    elif way < 0.9:
        axis = rng.randrange(values.ndim)
        side = list(range(values.shape[axis]))
        kept = rng.choice([side[1:], [*side, side[-1]], rng.sample(side, len(side)), []])
        values = values.take(np.array(kept, int), axis)
    else:
        values = rng.choice([values.ravel(), values.T, values[:1]])
    flow[key] = Table.of(values).model_dump(mode="json")


def change_a_circuit(document, rng):
    """Join or part two nodes, in one circuit or in all. The result is still a circuit."""
    schedule = swot.Schedule.model_validate(document)
    nodes, count = schedule.job.fabric.nodes, len(schedule.circuits)
    sender, receiver = rng.randrange(nodes), rng.randrange(-1, nodes)
    for index in rng.choice([range(count), [rng.randrange(count)]]):
        peers = schedule.circuits[index].peer_array(nodes)
        peers[peers == receiver], peers[sender] = peers[sender], receiver
        document["circuits"][index] = {"peers": [None if p < 0 else p for p in peers.tolist()]}


def change_the_times(document, rng):
    """Stretch all times from some moment on, so that they still agree with each other."""
    moment = rng.random() * document["completion_time_us"]
    factor = rng.choice([0.5, 0.99, 2, 1e12, 1e20, 1e300])
    for holder, key in places(document):
        if str(key).endswith("_us") and (holder[key] or 0) > moment:
            holder[key] = moment + (holder[key] - moment) * factor


def damaged(text, rng):
    if rng.random() < 0.1:
        data = text.encode()
        at = rng.randrange(len(data))
        patch = rng.choice([b"", rng.randbytes(1), b"9", data[at : at + 30], b"[" * 5000])
        return data[:at] + patch + data[at + rng.choice([0, 1, 8, len(data)]) :]
    document = json.loads(text)
    change = rng.choice([*[change_a_field] * 5, change_a_table, change_a_circuit, change_the_times])
    change(document, rng)
    while rng.random() < 0.2:
        change_a_field(document, rng)
    return json.dumps(document).encode()


def accepted(path):
    """The schedule, if it verifies. All that is derived from it must then be right."""
    try:
        schedule = swot.load_schedule(path)
        swot.verify(schedule)
    except swot.SwotError:
        return None
    plan, nodes = swot.controller_plan(schedule), schedule.job.fabric.nodes
    assert all([summary(schedule), polatis_scpi(plan), sonic_tables(plan)])
    json.loads(perfetto(schedule), parse_constant=pytest.fail)
    planner = ShimPlanner(schedule)
    if nodes > 100 or any((own.size or 0) > 10**6 for own in schedule.job.collectives):
        assert planner.plan(0).digest == plan.digest
        return schedule
    check_plans(schedule, scratch_as_reported=False)
    # The controller waits for every receiver of a piece's circuit.
    awaited = {
        (switch, arrival.piece, receiver)
        for switch, own in enumerate(plan.switches)
        for arrivals in (own.final, *(setting.after for setting in own.settings))
        for arrival in arrivals
        for receiver in set(plan.circuits[arrival.circuit].peer_array(nodes).tolist()) - {-1}
    }
    assert awaited == {
        (operation.switch, operation.piece, rank)
        for rank in range(nodes)
        for call in planner.plan(rank).calls
        for operation in call.operations
        if operation.type == "receive" and operation.switch is not None
    }
    return schedule


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_schedule(tmp_path, name):
    rng, path, outcomes = random.Random(name), tmp_path / "schedule.json", set()
    for _ in range(60):
        path.write_bytes(damaged(sample(name), rng))
        outcomes.add(accepted(path) is None)
    assert outcomes == {True, False}
