import time

import numpy as np
import pytest
from runtime_support import every_algorithm, slow_fabric, solved

from swot.models.errors import InputError
from swot.models.plans import Combine
from swot.runtime.emulator.emulate import emulate, emulated_plans
from swot.runtime.emulator.fabric import DARK, EmulatedFabric
from swot.runtime.emulator.jitter import replay
from swot.runtime.emulator.launch import Plans
from swot.runtime.emulator.port import EmulatedPort
from swot.runtime.errors import SwitchError
from swot.runtime.shim.transport import Stamp

CUSTOM = {
    "kind": "custom",
    "steps": [
        {"circuit": {"shift": 1}, "size": 70_001},
        {"circuit": {"peers": [2, None, 0, None, None, None]}, "size": 13, "after": []},
        {"circuit": {"shift": 2}, "size": 5000, "after": [0, 1]},
    ],
}


@pytest.fixture(scope="module")
def schedule():
    return solved(
        4, [{"kind": "allreduce", "size": "400 kB", "algorithm": "halving_doubling"}], switches=1
    )


@pytest.fixture(scope="module")
def whole_job():
    fan_out = {
        "kind": "sendrecv",
        "size": 999,
        "dtype": "uint8",
        "pairs": [[0, n] for n in range(1, 6)],
    }
    others = [CUSTOM, fan_out, {"kind": "compute", "delay": "5 us"}, CUSTOM | {"after": []}]
    return solved(6, every_algorithm(6) + others, "repeat", **slow_fabric(6))


def changed(record, **fields):
    return record.model_copy(update=fields)


def test_every_kind_runs_right_twice_over(whole_job):
    result = emulate(whole_job, time_scale=0, iterations=2)
    assert (result.correct, result.dark_sends, result.error) == (True, 0, None)
    assert result.ranks[0].planned_calls == 2 * (len(whole_job.job.collectives) - 1)


def test_duplex_switches_and_a_cold_start():
    calls = [{"kind": kind, "size": "40 kB"} for kind in ("allreduce", "alltoall")]
    assert emulate(solved(5, calls, "cold", duplex=True), time_scale=0).passed


def test_a_plan_with_a_wrong_circuit_is_caught(schedule):
    plans = emulated_plans(schedule)
    [switch] = plans.controller.switches
    first, second, *rest = switch.settings
    stuck = changed(switch, settings=(first, changed(second, circuit=first.circuit), *rest))
    result = emulate(
        schedule, Plans(changed(plans.controller, switches=(stuck,)), plans.shims), time_scale=0
    )
    assert (result.correct, result.dark_sends, result.passed) == (False, 8, False)


def test_a_plan_that_changes_a_switch_too_soon_is_caught(schedule):
    plans = emulated_plans(schedule)
    [switch] = plans.controller.switches
    hasty = changed(switch, settings=tuple(changed(own, after=()) for own in switch.settings))
    result = emulate(
        schedule, Plans(changed(plans.controller, switches=(hasty,)), plans.shims), time_scale=1000
    )
    assert result.dark_sends >= 4
    assert not result.correct


def test_a_plan_that_forgets_to_add_is_caught(schedule):
    plans = emulated_plans(schedule)
    [call] = plans.shims[2].calls
    copying = [changed(o, type="copy") if isinstance(o, Combine) else o for o in call.operations]
    shims = list(plans.shims)
    shims[2] = changed(shims[2], calls=(changed(call, operations=tuple(copying)),))
    result = emulate(schedule, Plans(plans.controller, shims), time_scale=0)
    assert (result.correct, result.wrong_collectives, result.dark_sends) == (False, (0,), 0)


@pytest.mark.parametrize("start", ["preset", "cold"])
def test_shaping_lets_nothing_end_sooner_than_predicted(start):
    """A busy machine can only add time; benchmarks/emulated_time.py shows how little it adds."""
    calls = [
        {"kind": "alltoall", "size": "4 MB", "algorithm": "pairwise"},
        {"kind": "allreduce", "size": "1 MB", "groups": [[0, 1]], "delay": "30 us"},
        {"kind": "allreduce", "size": "1 MB", "groups": [[2, 3]]},
    ]
    result = emulate(solved(4, calls, start, switches=3), time_scale=1000)
    assert result.passed
    assert result.measured_us >= result.predicted_us


def test_a_switch_is_dark_while_it_changes_and_only_a_driver_changes_it(schedule, tmp_path):
    [seen] = EmulatedFabric.create(tmp_path, schedule.job.fabric, time_scale=1e9).switches
    [driven] = EmulatedFabric(tmp_path, as_driver=True).switches
    assert driven.connect({1: 6}) > time.monotonic() + 1000
    assert (seen.cross_connects(), seen.light(0, 1)) == ({1: 6}, DARK)
    with pytest.raises(ValueError, match="read-only"):
        seen.connect({1: 7})
    with pytest.raises(SwitchError, match="two cross-connects to one egress"):
        driven.connect({1: 6, 2: 6})


def test_a_piece_is_lost_if_its_switch_changes_under_it(schedule, tmp_path):
    fabric = EmulatedFabric.create(tmp_path, schedule.job.fabric, time_scale=0)
    [switch] = EmulatedFabric(tmp_path, as_driver=True).switches

    class Fibre:
        def send(self, peer, stamp, views):
            self.views = views

        def receive(self, peer, stamp, views):
            for view, sent in zip(views, self.views, strict=True):
                view[:] = sent

    fibre, received = Fibre(), np.empty(3, np.uint8)
    sender, receiver = (EmulatedPort(fibre, 0, node, fabric, fatal=False) for node in (0, 1))
    switch.connect({1: 6})
    sender.send(1, Stamp(0, 0), [np.ones(3, np.uint8)])
    switch.connect({1: 6, 2: 5})
    receiver.receive(0, Stamp(0, 0), [received])
    assert (fabric.dark_sends, received.tolist()) == (1, [0, 0, 0])


def test_what_this_machine_cannot_hold_is_refused():
    with pytest.raises(InputError, match="the limit is 64"):
        emulate(solved(65, [{"kind": "allreduce", "size": 4, "algorithm": "ring"}]))
    with pytest.raises(InputError, match="half of this machine's memory"):
        emulate(solved(2, [{"kind": "allreduce", "size": "40 TB"}]))


def test_without_jitter_the_replay_is_the_schedule(schedule, whole_job):
    for own in (schedule, whole_job):
        assert replay(own, 0, runs=2).worst_us == pytest.approx(own.completion_time_us)


def test_jitter_costs_most_where_switches_wait_for_each_other(schedule):
    parallel = solved(4, [{"kind": "allreduce", "size": "40 MB", "algorithm": "ring"}], switches=4)
    small, large = (replay(parallel, jitter, runs=2000) for jitter in (0.05, 0.2))
    assert parallel.completion_time_us < small.mean_us < large.mean_us < large.p99_us
    # On one switch, times only add up, so their mean stays put.
    assert replay(schedule, 0.2, 2000).mean_us == pytest.approx(schedule.completion_time_us, 0.02)
