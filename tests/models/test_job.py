import contextlib
import copy
import random

import numpy as np
import pytest
from pydantic import ValidationError

from swot.models.circuit import IDLE, Circuit
from swot.models.collective import Collective
from swot.models.errors import InputError
from swot.models.job import Job

FABRIC = {"nodes": 4, "switches": 2, "bandwidth": "400G", "reconfiguration": "200us"}
ALLREDUCE = {"kind": "allreduce", "size": "1MB"}
SQUARE = [[0, 4], [4, 0]]


def job(collective=ALLREDUCE, fabric=None, **fields):
    fabric = FABRIC | (fabric or {})
    return Job.model_validate({"fabric": fabric, "collectives": [collective]} | fields)


def refusal(*arguments, **fields):
    with pytest.raises(ValidationError) as caught:
        job(*arguments, **fields)
    return str(InputError.from_validation(caught.value))


def custom(circuit, **step):
    return {"kind": "custom", "steps": [{"circuit": circuit, "size": 8} | step]}


def test_names_are_read_in_any_spelling():
    spelled = {"kind": "AllReduce", "size": 8, "dtype": "torch.bf16", "algorithm": "Rabenseifner"}
    [read] = job(spelled).collectives
    assert (read.kind, read.dtype, read.algorithm) == ("allreduce", "bfloat16", "halving_doubling")


def test_only_defaults_that_were_not_given_are_reported_as_assumed():
    assumed = job(ALLREDUCE | {"dtype": "float32"}, {"link_up": 0}).assumed()
    assert assumed == {"fabric.latency": "20 us", "algorithm": "auto", "start": "preset"}


def test_a_job_sent_as_json_is_the_same_job_with_the_same_assumptions():
    sent = job(custom({"peers": [1, 0, None, None]}), {"switches": [{"count": 2}]})
    received = Job.model_validate_json(sent.model_dump_json(exclude_unset=True))
    assert (received, received.assumed()) == (sent, sent.assumed())
    assert Job.model_validate_json(sent.model_dump_json()).collectives == sent.collectives


def test_a_group_pattern_spreads_members_by_its_stride():
    [read] = job(ALLREDUCE | {"groups": {"size": 2, "stride": 2}}, {"nodes": 8}).collectives
    assert read.members(8) == [[0, 2], [1, 3], [4, 6], [5, 7]]


def test_circuits_as_peers():
    assert Circuit(shift=1).peer_array(4).tolist() == [1, 2, 3, 0]
    assert Circuit(shift=-1).peer_array(3).tolist() == [2, 0, 1]
    assert Circuit(shift=1, stride=4, radix=2).peer_array(8).tolist() == list(np.arange(8) ^ 4)
    assert Circuit(peers=(0, 2, None)).peer_array(3).tolist() == [IDLE, 2, IDLE]


def test_shorthands_expand_leaf_by_leaf_then_rail_by_rail():
    fabric = job(fabric={"nodes": 8, "switches": [{"leaves": 2, "rails": 2}, {"count": 2}]}).fabric
    attached = [list(switch.attached) for switch in fabric.switch_list]
    assert attached == [[0, 2], [1, 3], [4, 6], [5, 7], list(range(8)), list(range(8))]


def test_node_bandwidth_is_shared_among_a_nodes_own_ports():
    layout = {"switches": [{"rails": 2, "count": 4}], "bandwidth": None, "node_bandwidth": "800G"}
    assert {switch.bytes_per_us for switch in job(fabric=layout).fabric.switch_list} == {25_000}


def test_a_switch_overrides_its_preset_which_overrides_the_fabric():
    entries = [{}, {"preset": "polatis"}, {"preset": "polatis", "reconfiguration": "5ms"}]
    fabric = job(fabric={"switches": entries, "link_up": "1us", "failed": [1]}).fabric
    states = [(switch.dark_us, switch.failed) for switch in fabric.switch_list]
    assert states == [(201, False), (25_001, True), (5001, False)]


@pytest.mark.parametrize(
    ("fabric", "message"),
    [
        ({"bandwith": "1G"}, "fabric: unknown key 'bandwith'; did you mean 'bandwidth'?"),
        (
            {"switches": [{"port": 4}]},
            "fabric.switches[0]: unknown key 'port'; did you mean 'ports",
        ),
        ({"nodes": None}, "fabric.nodes: is required"),
        ({"nodes": 1}, "fabric.nodes: Input should be greater than or equal to 2"),
        ({"nodes": 10**9}, "fabric.nodes: Input should be less than or equal to"),
        ({"switches": True}, "fabric.switches: must be a whole number"),
        ({"switches": [{"count": 1024}, {}]}, "more than the limit"),
        ({"reconfiguration": 200}, "fabric.reconfiguration: a time needs a unit"),
        ({"reconfiguration": None}, "`reconfiguration` is required"),
        ({"bandwidth": None}, "`bandwidth` is required"),
        ({"node_bandwidth": "1G"}, "not both"),
        ({"ports": 3}, "switch 0 has 3 `ports` but 4 nodes"),
        ({"attached": []}, "`attached` is empty"),
        ({"attached": [0, 4]}, "`attached` names node 4"),
        ({"switches": [{"rails": 3}]}, "4 nodes do not divide"),
        ({"failed": [2]}, "`failed` names switch 2"),
        ({"preset": "polatis"}, "needs `link_up`"),
        ({"preset": "polaris"}, "did you mean 'polatis'?"),
        ({"servers": {"size": 3, "bandwidth": "1T"}}, "do not fill servers of size 3"),
    ],
)
def test_a_wrong_fabric_is_refused_with_field_and_cause(fabric, message):
    assert message in refusal(fabric=fabric)


@pytest.mark.parametrize(
    ("collective", "message"),
    [
        ({"kind": "alreduce"}, "collectives[0].kind: unknown name 'alreduce'; did you mean 'allr"),
        ({"kind": "allreduce"}, "allreduce needs `size`"),
        ({"kind": "compute", "size": 4}, "compute takes no `size`"),
        (ALLREDUCE | {"size": 6}, "not a whole number of float32 elements"),
        (ALLREDUCE | {"algorithm": "bruck"}, "allreduce has no `algorithm` 'bruck'"),
        (ALLREDUCE | {"dtype": "float12"}, "collectives[0].dtype: unknown name"),
        (ALLREDUCE | {"root": 1}, "takes no `root`"),
        (ALLREDUCE | {"after": [0]}, "collectives[0].after: 0 is not the position of an earlier"),
        (ALLREDUCE | {"groups": [[0, 1], [1, 2]]}, "node 1 is listed twice"),
        (ALLREDUCE | {"groups": [[0, 4]]}, "there is no node 4"),
        (ALLREDUCE | {"groups": [[]]}, "collectives[0].groups[0]"),
        (ALLREDUCE | {"groups": {"size": 3}}, "do not divide into groups of 3"),
        ({"kind": "reduce", "size": 4, "root": 4}, "root: a group of 4 has no position 4"),
        ({"kind": "sendrecv", "size": 4}, "needs `pairs`"),
        ({"kind": "sendrecv", "size": 4, "pairs": [[0, 4]]}, "has no position 4"),
        ({"kind": "sendrecv", "size": 4, "pairs": [[0, 1], [0, 1]]}, "a pair twice"),
        ({"kind": "alltoallv"}, "either `matrix` or `matrices`"),
        ({"kind": "alltoallv", "matrix": "traffic.csv"}, "A path works only in a job file"),
        ({"kind": "alltoallv", "matrices": ["traffic.csv"]}, "A path works only in a job file"),
        ({"kind": "alltoallv", "matrix": SQUARE}, "has 2 rows for a group of 4"),
        ({"kind": "alltoallv", "matrix": [[0, 4], [4]]}, "row 1 has 1 columns"),
        ({"kind": "alltoallv", "matrix": [[0, 4], [-4, 0]]}, "collectives[0].matrix[1][0]"),
        ({"kind": "alltoallv", "matrix": [[0, 4], [5, 0]]}, "`matrix[1][0]` is not a whole"),
        ({"kind": "alltoallv", "matrices": [SQUARE], "groups": {"size": 2}}, "1 given for 2"),
        ({"kind": "custom"}, "needs `steps`"),
        (custom({}), "either `peers` or `shift`"),
        (custom({"peers": [1, 0, 3, 2], "radix": 2}), "go with `shift`"),
        (custom({"peers": [1, 0]}), "steps[0].circuit: lists 2 peers for 4 nodes"),
        (custom({"peers": [1, 0, 0, None]}), "node 0 receives from more than one"),
        (custom({"shift": 1, "radix": 3}), "node 3 sends to node 4"),
        (custom({"shift": 4}), "joins no two nodes"),
        (custom({"shift": 1}, size=0), "collectives[0].steps[0].size"),
        (custom({"shift": 1}, after=[0]), "not the position of an earlier step"),
    ],
)
def test_a_wrong_collective_is_refused_with_field_and_cause(collective, message):
    assert message in refusal(collective)


def test_wrong_options_are_refused():
    assert "start: unknown name 'warm'" in refusal(start="warm")
    assert "solver.gap" in refusal(solver={"gap": 5})
    assert "solver.time_limit: a time needs a unit" in refusal(solver={"time_limit": 30})
    assert "collectives: " in refusal(collectives=[])


def test_a_flood_of_faults_is_cut_short():
    assert len(refusal(collectives=[{"kind": "nope"}] * 500).splitlines()) == 1
    lines = refusal(collectives=[dict.fromkeys(Collective.model_fields, -1)]).splitlines()
    assert len(lines) == 11
    assert lines[-1].endswith(" more")


RICH = {
    "fabric": FABRIC
    | {
        "switches": [{"rails": 2, "attached": [0, 1, 2, 3]}, {"preset": "rotornet", "link_up": 0}],
        "servers": {"size": 2, "bandwidth": "1T"},
        "failed": [0],
    },
    "collectives": [
        ALLREDUCE | {"groups": {"size": 2, "stride": 2}, "delay": "1ms"},
        {"kind": "alltoallv", "matrices": [SQUARE, SQUARE], "groups": [[0, 1], [2, 3]]},
        {"kind": "sendrecv", "size": 4, "pairs": [[0, 1]], "after": [0]},
        custom({"shift": 1, "stride": 2, "radix": 2}),
        custom({"peers": [1, 0, None, None]}, after=[]),
    ],
    "solver": {"time_limit": "1s", "gap": 0.1},
}
JUNK = [
    None, True, -1, 0, 1, 3, 2**31 - 1, 10**400, 1.5, 1e308, float("nan"), "", "x", "1e999 s",
    "\ud800", "٣ MB", [], [[]], [None], [0, 0], [[1, 2, 3]], {}, {"size": 0}, {1: 2},
]  # fmt: skip


def places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from places(holder[key])


def test_a_mangled_job_is_refused_or_usable_and_never_crashes():
    generator, accepted, rounds = random.Random(1), 0, 3000
    for _ in range(rounds):
        document = copy.deepcopy(RICH)
        for holder, key in generator.sample(list(places(document)), generator.randint(1, 2)):
            holder[key] = generator.choice(JUNK)
        with contextlib.suppress(ValidationError):
            read = Job.model_validate(document)
            accepted += 1
            assert Job.model_validate_json(read.model_dump_json(exclude_unset=True)) == read
    assert 0 < accepted < rounds / 2
