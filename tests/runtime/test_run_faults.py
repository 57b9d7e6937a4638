"""Whatever goes wrong, every rank learns the cause, and none gets a result."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time

import pytest
from runtime_support import PROGRAMS, SWOT, TOKEN, Cluster, allgather, allreduce, solved

from swot.models.errors import InputError
from swot.runtime.drivers.emulated import EmulatedDriver
from swot.runtime.emulator.emulate import emulated_plans
from swot.runtime.emulator.fabric import EmulatedFabric
from swot.runtime.errors import RunError
from swot.runtime.protocol import Abort, encode
from swot.runtime.shim.program import programs
from swot.runtime.shim.shim import Shim
from swot.runtime.shim.transport import Transport

ALL = (0, 1, 2, 3)


@pytest.fixture(scope="module")
def schedule():
    call = {"kind": "allreduce", "size": 8000, "dtype": "int64", "algorithm": "halving_doubling"}
    return solved(4, [call], switches=1)


def assert_all_fail(cluster, futures, cause):
    for future in (*futures, cluster.served):
        with pytest.raises(RunError, match=cause):
            future.result(30)


def planned_call(shim):
    return allreduce(shim, ALL, 1000)


def test_a_rank_with_another_plan_stops_all_before_any_call(schedule, tmp_path):
    cluster = Cluster(schedule, tmp_path)
    plans = list(cluster.plans.shims)
    plans[2] = plans[2].model_copy(update={"digest": "sha256:0ther"})
    assert_all_fail(cluster, cluster.start(planned_call, plans), "rank 2 has the plan sha256:0ther")


def test_a_rank_with_other_wiring_stops_all(schedule, tmp_path):
    cluster = Cluster(schedule, tmp_path)
    plans = list(cluster.plans.shims)
    moved = plans[1].cables[0].model_copy(update={"ingress": 99})
    plans[1] = plans[1].model_copy(update={"cables": (moved,)})
    assert_all_fail(cluster, cluster.start(planned_call, plans), "rank 1 .* different wiring")


def test_a_rank_that_never_joins_is_named(schedule, tmp_path):
    cluster = Cluster(schedule, tmp_path, timeout_s=1.0)
    futures = cluster.start(planned_call, cluster.plans.shims[:3])
    assert_all_fail(cluster, futures, r"ranks \[3\] did not join")


def test_a_rank_that_joins_twice_stops_all(schedule, tmp_path):
    cluster = Cluster(schedule, tmp_path)
    futures = cluster.start(planned_call, cluster.plans.shims[:1] * 2)
    assert_all_fail(cluster, futures, "rank 0 joined twice")


def test_ranks_that_disagree_on_a_size_get_no_result(schedule, tmp_path):
    cluster = Cluster(schedule, tmp_path)
    futures = cluster.start(lambda shim: allreduce(shim, ALL, 10 + (shim.rank == 3)))
    assert_all_fail(cluster, futures, "allreduce of 80 bytes, but rank 3 allreduce of 88")


def test_a_rank_that_leaves_early_is_named(schedule, tmp_path):
    cluster = Cluster(schedule, tmp_path)
    futures = cluster.start(lambda shim: shim.rank and planned_call(shim))
    assert_all_fail(cluster, futures[1:], "rank 0 has left")


class Forgetful(EmulatedDriver):
    """Takes its first setting, and then says yes without moving."""

    async def connect(self, pairs):
        if not await self.read():
            await super().connect(pairs)


class Miswired(EmulatedDriver):
    """Its second setting asks the switch for a port that it lacks."""

    async def connect(self, pairs):
        await super().connect(pairs | {1: 99} if await self.read() else pairs)


@pytest.mark.parametrize(
    ("driver", "cause"),
    [(Forgetful, "it joins port 1 to"), (Miswired, "it refused to join port 1 to 99")],
)
def test_a_switch_that_refuses_or_ignores_a_setting_ends_the_run(schedule, tmp_path, driver, cause):
    cluster = Cluster(schedule, tmp_path, driver=driver)
    assert_all_fail(cluster, cluster.start(planned_call), f"switch 0, setting 1: {cause}")
    assert cluster.fabric.dark_sends == 0


def test_a_fibre_that_carries_nothing_ends_the_run(schedule, tmp_path, monkeypatch):
    monkeypatch.setattr(Transport, "send", lambda *_: None)
    cluster = Cluster(schedule, tmp_path, timeout_s=1.0, patience_s=0.1)
    assert_all_fail(cluster, cluster.start(planned_call), "collective 0 has not moved")


def test_peers_without_the_token_cannot_signal_or_disturb_the_run(schedule, tmp_path):
    cluster = Cluster(schedule, tmp_path)
    with pytest.raises(RunError, match="another SWOT_TOKEN"):
        Shim(cluster.plans.shims[0], cluster.address, "not-the-token-of-this-run")

    def program(shim):
        for address in (cluster.address, shim._transports[0].address):
            with socket.create_connection(address) as stranger:
                stranger.sendall(encode(Abort(cause="stop")) * 3)
        return planned_call(shim)

    assert cluster.run(program) == [True] * 4


def test_the_switch_is_left_on_its_first_circuit(tmp_path):
    call = {"kind": "allgather", "size": 8000, "algorithm": "halving_doubling"}
    cluster = Cluster(solved(4, [call, call], switches=1), tmp_path)
    first = cluster.fabric.switches[0].cross_connects()
    assert cluster.run(lambda shim: allgather(shim, ALL, 10)) == [True] * 4
    assert cluster.served.result().settings_made > 2
    assert cluster.fabric.switches[0].cross_connects() == first


def test_a_damaged_plan_is_refused_before_it_joins(schedule):
    plan = emulated_plans(schedule).shims[0]
    damaged = plan.calls[0].model_copy(update={"scratch_bytes": 8})
    with pytest.raises(InputError, match=r"calls\[0\].operations\[1\]: reaches beyond its buffer"):
        list(programs(plan.model_copy(update={"calls": (damaged,)}), whole_calls=False))


def test_a_transport_is_bound_to_its_interface():
    for interface, host in (("127.3.2.1", "127.3.2.1"), ("lo", "127.0.0.1")):
        transport = Transport(0, 0, interface)
        assert transport.address[0] == host
        transport.close()
    with pytest.raises(InputError, match=r"cannot use the interface '192.0.2.1' of switch 0"):
        Transport(0, 0, "192.0.2.1")


@pytest.mark.parametrize(
    ("victim", "how", "cause"),
    [
        (1, signal.SIGKILL, "rank 1 is lost"),
        (1, signal.SIGSTOP, "rank 1 has been silent for 3 s"),
        ("controller", signal.SIGKILL, "the controller at .* is lost"),
        ("controller", signal.SIGSTOP, "the controller at .* has been silent for 3 s"),
    ],
)
def test_a_process_lost_in_mid_collective_ends_the_run_on_every_rank(tmp_path, victim, how, cause):
    """Real processes, and a fabric so slow that the second call is under way for a minute."""
    pytest.importorskip("torch")
    calls = [{"kind": "allreduce", "size": size, "algorithm": "ring"} for size in (12, "6 MB")]
    schedule = solved(3, calls, switches=1, bandwidth="1 Mbps")
    plans = emulated_plans(schedule)
    EmulatedFabric.create(tmp_path, schedule.job.fabric, time_scale=1)
    (tmp_path / "controller.json").write_text(plans.controller.model_dump_json())
    for plan in plans.shims:
        (tmp_path / f"rank-{plan.rank}.json").write_text(plan.model_dump_json())
    environment = os.environ | {"SWOT_TOKEN": TOKEN, "SWOT_EMULATOR": str(tmp_path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    options = ["--switch", f"emulator:{tmp_path}", "--listen", "127.0.0.1:0", "--timeout", "3 s"]
    command = [*SWOT, "controller", tmp_path / "controller.json", *options]
    with subprocess.Popen(command, env=environment, **pipes) as controller:
        address = controller.stderr.readline().split()[-1]
        environment |= {"SWOT_CONTROLLER": address, "SWOT_PLAN": str(tmp_path)}
        command = [sys.executable, PROGRAMS / "interrupted.py"]
        with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as ranks:
            try:
                pids = dict(json.loads(ranks.stdout.readline()) for _ in range(3))
                time.sleep(0.3)
                os.kill((pids | {"controller": controller.pid})[victim], how)
                survivors = pids.keys() - {victim}
                endings = dict(json.loads(ranks.stdout.readline()) for _ in survivors)
                assert endings.keys() == survivors
                for ending in endings.values():
                    assert re.match(f"the run has ended: {cause}", ending)
                if victim != "controller":
                    assert controller.wait(10) == 1
                    assert cause in controller.stderr.read()
            finally:
                os.killpg(ranks.pid, signal.SIGKILL)
                controller.kill()
