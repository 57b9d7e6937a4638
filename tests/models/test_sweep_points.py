import pytest
from pydantic import ValidationError

from swot.models.errors import InputError
from swot.models.overrides import with_values
from swot.models.ranges import read_values
from swot.models.sweep import Sweep

FABRIC = {"nodes": 8, "switches": 2, "bandwidth": "400G", "reconfiguration": "200us"}
JOB = {
    "fabric": FABRIC,
    "collectives": [
        {"kind": "allreduce", "size": 4},
        {"kind": "compute", "delay": "1ms"},
        {"kind": "allgather", "size": 8},
    ],
}


def sweep(vary, job=JOB):
    return Sweep.model_validate({"job": job, "vary": vary})


def test_points_are_every_combination_and_keep_the_jobs_assumptions():
    made = sweep({"switches": [1, 4], "collectives[2].size": ["1kB", 16]})
    jobs = [point.job for point in made.points()]
    seen = [(job.fabric.switches, job.collectives[2].size) for job in jobs]
    assert seen == [(1, 1000), (1, 16), (4, 1000), (4, 16)]
    assert all(job.assumed() == made.job.assumed() for job in jobs)
    assert "fabric.latency" not in sweep({"latency": [0]}).assumed()


def test_a_collectives_field_is_set_wherever_it_has_a_place():
    [point] = sweep({"size": [64], "algorithm": ["ring"]}).points()
    seen = [(each.size, each.algorithm) for each in point.job.collectives]
    assert seen == [(64, "ring"), (None, "auto"), (64, "ring")]
    assert JOB["collectives"][0] == {"kind": "allreduce", "size": 4}


def test_a_field_displaces_what_would_clash_with_it_or_hide_it():
    [point] = sweep({"preset": ["rotornet"], "link_up": [0], "node_bandwidth": ["1.6T"]}).points()
    switch = point.job.fabric.switch_list[0]
    assert (switch.dark_us, switch.bytes_per_us) == (10, 100_000)
    both = with_values(JOB, {"reconfiguration": "1us", "preset": "rotornet"})
    assert both["fabric"]["reconfiguration"] == "1us"


def test_a_point_that_is_no_job_says_why():
    bad, good = sweep({"nodes": [1, 2]}).points()
    assert (bad.job, good.error) == (None, None)
    assert bad.error.startswith("fabric.nodes: ")


def test_a_sweep_over_switches_says_which_bandwidth_is_fixed():
    by_node = with_values(JOB, {"node_bandwidth": "800G"})
    assert sweep({"switches": [1]}).held_fixed == "port bandwidth"
    assert sweep({"fabric.switches": [1]}, by_node).held_fixed == "node bandwidth"
    assert sweep({"switches": [1], "bandwidth": ["1G"]}, by_node).held_fixed == "port bandwidth"
    assert sweep({"nodes": [2]}).held_fixed is None


@pytest.mark.parametrize(
    ("vary", "cause"),
    [
        ({"swiches": [1]}, "did you mean 'switches'"),
        ({"fabric.node": [2]}, "did you mean 'nodes'"),
        ({"collectives[3].size": [4]}, "no position 3"),
        ({"fabric.switches[0].count": [4]}, "no list there"),
        ({"nodes.count": [4]}, "no object there"),
        ({"a b": [1]}, "no field path"),
        ({"nodes": [2], "fabric.nodes": [4]}, "twice"),
        ({"nodes": []}, "at least 1"),
        ({"nodes": [2] * 101, "switches": [1] * 100}, "limit of 10000"),
    ],
)
def test_a_wrong_sweep_is_refused(vary, cause):
    with pytest.raises(ValidationError, match=cause):
        sweep(vary)


@pytest.mark.parametrize(
    ("field", "typed", "values"),
    [
        ("switches", "2, 4,8", [2, 4, 8]),
        ("switches", "1..3,8", [1, 2, 3, 8]),
        ("nodes", "8..30:8", [8, 16, 24]),
        ("size", "1MB..16MB:x4", [10**6, 4 * 10**6, 16 * 10**6]),
        ("reconfiguration", "0..0.3us:100ns", ["0 us", "0.1 us", "0.2 us", "0.3 us"]),
        ("bandwidth", "100G..50GB/s:x2", ["100 Gbps", "200 Gbps", "400 Gbps"]),
        ("servers.size", "2..4", [2, 3, 4]),
        ("algorithm", "ring,auto", ["ring", "auto"]),
        ("failed", "[],[0,1]", [[], [0, 1]]),
    ],
)
def test_values_as_typed(field, typed, values):
    assert read_values(field, typed) == values


@pytest.mark.parametrize(
    ("field", "typed", "cause"),
    [
        ("size", "1MB..4MB", "needs a factor or a step"),
        ("size", "0..4MB:x2", "never reaches"),
        ("nodes", "8..4", "never reaches"),
        ("nodes", "1..999999999999", "limit"),
        ("latency", "1..5:1", "needs a unit"),
        ("nodes", "", "no values"),
    ],
)
def test_wrong_values_are_refused(field, typed, cause):
    with pytest.raises(InputError, match=f"{field}: .*{cause}"):
        read_values(field, typed)
