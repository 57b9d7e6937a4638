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
from multiprocessing.synchronize import Barrier
from pathlib import Path
from threading import Lock
from typing import Any

from ...models.base import Record
from ...models.job import Job
from ...models.plans import Call, ShimPlan
from ..errors import RunError
from ..shim.environment import join_run
from ..shim.program import shape_of
from ..shim.session import Request
from ..shim.shim import Shim
from .contents import Contents
from .fabric import EmulatedFabric


class Outcome(Record):
    wrong: tuple[int, ...]
    first_iteration_ended_at: float


def run_node(folder: Path, job: Job, rank: int, iterations: int, everyone: Barrier) -> None:
    plan = ShimPlan.model_validate_json((folder / f"rank-{rank}.json").read_bytes())
    time_scale = EmulatedFabric(folder).time_scale
    shim, wrong, ends = None, set[int](), []
    for iteration in range(iterations):
        contents = {c.collective: Contents(job, c, rank, iteration) for c in plan.calls if c.group}
        everyone.wait()  # filling and checking buffers must not take the cores from a timed run
        shim = shim or join_run(plan, whole_calls=True)
        ends.append(_iterate(shim, plan, contents, time_scale))
        everyone.wait()
        wrong |= {collective for collective, own in contents.items() if not own.is_right()}
    outcome = Outcome(wrong=tuple(sorted(wrong)), first_iteration_ended_at=ends[0])
    (folder / f"outcome-{rank}.json").write_text(outcome.model_dump_json())
    if shim:
        shim.close()


def _iterate(shim: Shim, plan: ShimPlan, contents: dict[int, Contents], time_scale: float) -> float:
    """Make each call once those in its `after` have ended here, and its delay has passed."""
    ends: list[Future[float]] = [Future() for _ in plan.calls]
    followers: list[list[Call]] = [[] for _ in plan.calls]
    unfinished = [set(call.after) for call in plan.calls]
    for call in plan.calls:
        shim.guard(ends[call.collective])
        for earlier in call.after:
            followers[earlier].append(call)

    def make(call: Call) -> None:
        try:
            time.sleep(call.delay_us * time_scale / 1e6)
            if call.group:
                channel = str(call.collective)
                ticket = shim.announce(
                    Request(call.kind, channel, shape_of(call), collective=call.collective)
                )
                if not ticket.is_granted():
                    raise RunError(f"collective {call.collective} was not granted")
                ticket.run(contents[call.collective].payload)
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


def _quietly(*arguments: Any) -> None:
    try:
        run_node(*arguments)
    except RunError:  # the controller has the cause, and reports it once
        os._exit(1)


def main(folder: Path, iterations: int) -> int:
    job = Job.model_validate_json((folder / "job.json").read_bytes())
    context = multiprocessing.get_context("fork")
    everyone = context.Barrier(job.fabric.nodes)
    nodes = [
        context.Process(
            target=_quietly, args=(folder, job, rank, iterations, everyone), daemon=True
        )
        for rank in range(job.fabric.nodes)
    ]
    for node in nodes:
        node.start()
    while running := [node.sentinel for node in nodes if node.exitcode is None]:
        wait(running)
        if any(node.exitcode for node in nodes):
            break
    return int(any(node.exitcode for node in nodes))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2])))
