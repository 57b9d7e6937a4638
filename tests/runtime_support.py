"""Schedules, launchers and an in-process cluster for the tests of the runtime."""

import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import swot
from swot.models.collective import ALGORITHMS
from swot.runtime.control.controller import Controller
from swot.runtime.drivers.emulated import EmulatedDriver
from swot.runtime.emulator.emulate import emulated_plans
from swot.runtime.emulator.fabric import EmulatedFabric
from swot.runtime.emulator.port import EmulatedPort
from swot.runtime.shim.session import Request, payload_for, shape_for
from swot.runtime.shim.shim import Shim

PROGRAMS = Path(__file__).parent / "runtime" / "programs"
TOKEN = "a-token-for-these-tests"
SWOT = [sys.executable, "-m", "swot"]


def job(nodes, collectives, start="preset", **fabric):
    own = {"nodes": nodes, "switches": 2, "bandwidth": "400 Gbps", "reconfiguration": "200 us"}
    return {"fabric": own | fabric, "collectives": collectives, "start": start}


def solved(nodes, collectives, start="preset", **fabric):
    return swot.solve(swot.Job.model_validate(job(nodes, collectives, start, **fabric)))


def saved(schedule, folder):
    path = folder / "schedule.json"
    path.write_text(schedule.model_dump_json())
    return path


def recording(nodes, folder):
    """The environment in which a program writes `job.json`."""
    fabric = folder / "fabric.json"
    fabric.write_text(json.dumps(job(nodes, [])["fabric"]))
    return os.environ | {"SWOT_RECORD": str(folder / "job.json"), "SWOT_FABRIC": str(fabric)}


def every_algorithm(nodes):
    """Every kind with every algorithm, in sizes that no node count divides."""
    random, collectives = np.random.default_rng(nodes), []
    for kind, names in ALGORITHMS.items():
        for algorithm in ("auto", *names):
            own = {"kind": kind, "algorithm": algorithm, "dtype": "int64", "size": 8 * 1009}
            if kind == "alltoallv":
                matrix = 8 * random.integers(0, 300, (nodes, nodes)) * (random.random(nodes) < 0.8)
                own |= {"matrix": matrix.tolist(), "size": None}
            elif kind == "sendrecv":
                own["pairs"] = [[node, (node + 1) % nodes] for node in range(nodes)]
            elif kind in ("broadcast", "reduce"):
                own["root"] = nodes - 1
            collectives.append(own)
    # Large enough to be split over the switches.
    collectives += [
        {"kind": kind, "dtype": "int64", "size": 8 * 20_011} for kind in ("allreduce", "alltoall")
    ]
    if nodes > 3:
        groups = [list(range(nodes))[::-2], list(range(nodes - 1))[::-2]]
        for kind in ("allreduce", "allgather", "reduce_scatter", "alltoall", "broadcast"):
            collectives.append({"kind": kind, "dtype": "int64", "size": 8 * 509, "groups": groups})
    return collectives


def slow_fabric(nodes):
    """On it, pieces are worth splitting and circuits worth changing."""
    servers = {"servers": {"size": 2, "bandwidth": "100 Gbps"}} if nodes == 6 else {}
    return {
        "switches": 2 + nodes % 2,
        "bandwidth": "10 Gbps",
        "latency": "1 us",
        "reconfiguration": "2 us",
    } | servers


def run_once(schedule, *command, patience="60 s"):
    """The report of a command that starts its own ranks, which must end well."""
    options = "--once", "--time-scale", 0, "--patience", patience
    code, report, errors = emulate_cli(schedule, *options, "--", *command)
    assert (code, report["dark_sends"]) == (0, 0), errors
    return report


def emulate_cli(*arguments, env=None):
    """The exit code, the JSON report and standard error."""
    command = [*SWOT, "emulate", "--json", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=150, env=env)
    return done.returncode, json.loads(done.stdout or "null"), done.stderr


class Cluster:
    """A controller and emulated switches in this process, with a thread for each rank."""

    def __init__(self, schedule, folder, timeout_s=20.0, patience_s=20.0, driver=EmulatedDriver):
        self.plans = emulated_plans(schedule)
        self.fabric = EmulatedFabric.create(folder, schedule.job.fabric, time_scale=0)
        plan = self.plans.controller
        drivers = [driver(folder, index, switch) for index, switch in enumerate(plan.switches)]
        self.controller = Controller(plan, drivers, TOKEN, timeout_s, patience_s)
        self._threads, self._address = ThreadPoolExecutor(plan.nodes + 1), Future()
        serving = self.controller.serve(("127.0.0.1", 0), self._address.set_result)
        self.served = self._threads.submit(asyncio.run, serving)
        self.address = self._address.result(20)

    @contextmanager
    def rank(self, plan):
        def wrap(port, switch):
            return EmulatedPort(port, switch, plan.rank, self.fabric, fatal=True)

        shim = Shim(plan, self.address, TOKEN, wrap=wrap)
        try:
            yield shim
        finally:
            shim.close()

    def start(self, program, plans=None):
        """A future of `program(shim)` for each rank."""

        def run(plan):
            with self.rank(plan) as shim:
                return program(shim)

        return [self._threads.submit(run, plan) for plan in plans or self.plans.shims]

    def run(self, program):
        results = [future.result(60) for future in self.start(program)]
        self.served.result(20)
        assert self.fabric.dark_sends == 0
        return results


def announce(shim, family, nodes, inputs, outputs, **fields):
    """Offer a call on int64 arrays. Returns a function that ends it and says if it was granted."""
    sizes = ([block.nbytes for block in own] for own in (inputs, outputs))
    shape = shape_for(family, nodes, *sizes, element_bytes=8)
    channel = "messages" if family == "pair" else str(nodes)
    ticket = shim.announce(Request(family, channel, shape, **fields))

    def add(target, source):
        target.view(np.int64)[:] += source.view(np.int64)

    def finish():
        if granted := ticket.is_granted():
            blocks = ([block.view(np.uint8) for block in own] for own in (inputs, outputs))
            ticket.run(payload_for(family, nodes, shim.rank, *blocks, add))
        return granted

    return finish


def allreduce(shim, nodes, elements):
    """Whether it ran on the plan; if so, its result has been checked."""
    data = np.arange(elements) + shim.rank
    if granted := announce(shim, "allreduce", nodes, [data], [data])():
        np.testing.assert_array_equal(data, np.arange(elements) * len(nodes) + sum(nodes))
    return granted


def allgather(shim, nodes, elements):
    blocks = [np.zeros(elements, np.int64) for _ in nodes]
    if granted := announce(shim, "allgather", nodes, [np.full(elements, shim.rank)], blocks)():
        assert [block.tolist() for block in blocks] == [[node] * elements for node in nodes]
    return granted
