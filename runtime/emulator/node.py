"""The emulator's own program for the nodes: make each call of the job, and check its result.

Run as `python -m swot.runtime.emulator.node FOLDER ITERATIONS`. It forks one process for each
node, which is far quicker than starting as many interpreters.
"""

import multiprocessing
import os
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import wait
from pathlib import Path
from threading import Lock

from ...models.base import Record
from ...models.files import load_schedule
from ...models.plans import Call, ShimPlan
from ..errors import RunError
from ..shim.environment import controller_from_environment
from ..shim.program import shape_of
from ..shim.session import Request
from ..shim.shim import Shim
from ..shim.transport import Port
from .contents import Contents
from .fabric import EmulatedFabric
from .port import EmulatedPort
from .step_order import OrderedPort, StepOrder

_CONTEXT = multiprocessing.get_context("fork")


class Outcome(Record):
    wrong: tuple[int, ...]
    first_iteration_ended_at: float


class Nodes:
    """What all nodes share. Each works on its own copy after the fork."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._fabric = folder, EmulatedFabric(folder)
        schedule = load_schedule(folder / "schedule.json")
        self._job = schedule.job
        self.plans = [
            ShimPlan.model_validate_json((folder / f"rank-{rank}.json").read_bytes())
            for rank in range(self._job.fabric.nodes)
        ]
        self._order = StepOrder(schedule, self.plans)
        self._everyone = _CONTEXT.Barrier(len(self.plans))

    def run(self, plan: ShimPlan, iterations: int) -> None:
        try:
            self._run(plan, iterations)
        except RunError:  # the controller has the cause, and reports it once
            os._exit(1)

    def _run(self, plan: ShimPlan, iterations: int) -> None:
        self._order.listen(plan.rank)
        shim, wrong, ends = None, set[int](), []
        for iteration in range(iterations):
            calls = [call for call in plan.calls if call.group]
            contents = {c.collective: Contents(self._job, c, plan.rank, iteration) for c in calls}
            self._everyone.wait()  # filling and checking must not take the cores from a timed run
            shim = shim or self._join(plan)
            ends.append(self._iterate(shim, plan, contents, iteration))
            self._everyone.wait()
            wrong |= {collective for collective, own in contents.items() if not own.is_right()}
            contents.clear()  # `_iterate` leaves a cycle, which would keep the buffers
        outcome = Outcome(wrong=tuple(sorted(wrong)), first_iteration_ended_at=ends[0])
        (self._folder / f"outcome-{plan.rank}.json").write_text(outcome.model_dump_json())
        if shim:
            shim.close()

    def _join(self, plan: ShimPlan) -> Shim:
        def wrap(port: Port, switch: int | None) -> Port:
            # The run goes on after a dark send, so that all of them are counted.
            shaped = EmulatedPort(port, switch, plan.rank, self._fabric, fatal=False)
            return OrderedPort(self._order, shaped, switch)

        return Shim(plan, *controller_from_environment(), wrap=wrap, whole_calls=True)

    def _iterate(
        self, shim: Shim, plan: ShimPlan, contents: dict[int, Contents], iteration: int
    ) -> float:
        """Make each call once those in its `after` have ended, and its delay has passed."""
        ends: list[Future[float]] = [Future() for _ in plan.calls]
        followers: list[list[Call]] = [[] for _ in plan.calls]
        unfinished = [set(call.after) for call in plan.calls]
        for call in plan.calls:
            shim.guard(ends[call.collective])
            for earlier in call.after:
                followers[earlier].append(call)

        def make(call: Call) -> None:
            try:
                self._order.collectives.wait(call.after, iteration)
                time.sleep(call.delay_us * self._fabric.time_scale / 1e6)
                if call.group:
                    _make_call(shim, call, contents[call.collective])
                self._order.collectives.add(call.collective)
                ends[call.collective].set_result(time.monotonic())
                for follower in followers[call.collective]:
                    with releasing:
                        unfinished[follower.collective].remove(call.collective)
                        if not unfinished[follower.collective]:
                            threads.submit(make, follower)
            except Exception as fault:
                shim.abort(str(fault))

        releasing, threads = Lock(), ThreadPoolExecutor(len(plan.calls))
        for call in [call for call in plan.calls if not call.after]:
            threads.submit(make, call)
        return max(end.result() for end in ends)


def _make_call(shim: Shim, call: Call, contents: Contents) -> None:
    request = Request(call.kind, str(call.collective), shape_of(call), collective=call.collective)
    ticket = shim.announce(request)
    if not ticket.is_granted():
        raise RunError(f"collective {call.collective} was not granted")
    ticket.run(contents.payload)


def main(folder: Path, iterations: int) -> int:
    nodes = Nodes(folder)
    processes = [
        _CONTEXT.Process(target=nodes.run, args=(plan, iterations), daemon=True)
        for plan in nodes.plans
    ]
    for process in processes:
        process.start()
    while running := [process.sentinel for process in processes if process.exitcode is None]:
        wait(running)
        if any(process.exitcode for process in processes):
            break
    return int(any(process.exitcode for process in processes))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2])))
