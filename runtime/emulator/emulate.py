"""Runs a schedule on the emulated fabric, with the job's calls or with a user's program."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ...models.base import Record
from ...models.errors import InputError
from ...models.quantities import format_size
from ...models.schedule import Schedule
from ...optimizer.plans import ShimPlanner, controller_plan
from ..control.controller import PATIENCE_S, TIMEOUT_S
from ..protocol import Report
from . import node
from .fabric import EmulatedFabric, loopback_wiring
from .launch import Launched, Launcher, Plans, reserved_port, torchrun_environments

MOST_NODES = 64

# What this machine's own work is taken to cost, when choosing a time scale that hides it.
_SHORTEST_RUN_S = 2.0
_OPERATION_S = 100e-6
_BYTES_PER_S = 2e9
_HEADROOM = 10
_MOST_CROWDING = 3


class Emulation(Record):
    """Times are the fabric's own: the clock's, divided by `time_scale`.

    `correct` is about the buffers. Those of a user's program are not known, and leave it null.
    """

    correct: bool | None
    dark_sends: int
    predicted_us: float
    measured_us: float | None
    time_scale: float
    wrong_collectives: tuple[int, ...] = ()
    settings_made: int
    ranks: tuple[Report, ...]
    error: str | None

    @property
    def passed(self) -> bool:
        return self.correct is not False and not self.dark_sends and not self.error


def emulated_plans(schedule: Schedule) -> Plans:
    fabric = schedule.job.fabric
    if fabric.nodes > MOST_NODES:
        raise InputError(
            f"fabric.nodes: each node is a process, so the limit is {MOST_NODES}, not "
            f"{fabric.nodes}; --jitter replays a schedule of any size"
        )
    wiring = loopback_wiring(fabric)
    planner = ShimPlanner(schedule, wiring)
    shims = [planner.plan(rank) for rank in range(fabric.nodes)]
    return Plans(controller_plan(schedule, wiring), shims)


def emulate(
    schedule: Schedule,
    plans: Plans | None = None,
    *,
    time_scale: float | None = None,
    iterations: int = 1,
    timeout_s: float = TIMEOUT_S,
    on_start: Callable[[float], object] = lambda seconds: None,
) -> Emulation:
    """Make the job's calls on real buffers, check every result, and time the first iteration.

    `on_start` is told how long the run should take on the clock.
    """
    plans = plans or emulated_plans(schedule)
    _check_memory(plans)
    scale = _time_scale(schedule, plans) if time_scale is None else time_scale
    on_start(iterations * _clock_s(schedule, scale))
    with _fabric(schedule, scale) as fabric:
        folder = fabric.folder
        (folder / "schedule.json").write_text(schedule.model_dump_json())
        launcher = Launcher(folder, plans, timeout_s + _clock_s(schedule, scale), patience_s=None)
        command = [sys.executable, "-Pm", node.__name__, str(folder), str(iterations)]
        launched = launcher.run(command, [{"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}])
        controller, measured_us = launched.controller, None
        outcomes = [
            node.Outcome.model_validate_json(path.read_bytes())
            for path in (folder.glob("outcome-*.json") if launched.report else ())
        ]
        if outcomes and scale and controller.started_at:
            ends = [outcome.first_iteration_ended_at for outcome in outcomes]
            ends += [switch.first_pass_ended_at for switch in controller.switches]
            measured_us = (max(ends) - controller.started_at) * 1e6 / scale
        wrong = sorted({collective for outcome in outcomes for collective in outcome.wrong})
        return _emulation(schedule, fabric, launched).model_copy(
            update={
                "correct": len(outcomes) == len(plans.shims) and not wrong,
                "wrong_collectives": tuple(wrong),
                "measured_us": measured_us,
            }
        )


def emulate_command(
    schedule: Schedule,
    command: Sequence[str],
    *,
    once: bool = False,
    time_scale: float = 1.0,
    timeout_s: float = TIMEOUT_S,
    patience_s: float = PATIENCE_S,
    stdout: int | None = None,
) -> Emulation:
    """Start the command for each node, or `once` if it starts the ranks itself, like mpiexec."""
    plans = emulated_plans(schedule)
    with _fabric(schedule, time_scale) as fabric, reserved_port() as port:
        longer_s = _clock_s(schedule, time_scale)
        launcher = Launcher(
            fabric.folder, plans, timeout_s + longer_s, patience_s + longer_s, stdout
        )
        environments = [{}] if once else torchrun_environments(len(plans.shims), port)
        return _emulation(schedule, fabric, launcher.run(command, environments))


@contextmanager
def _fabric(schedule: Schedule, time_scale: float) -> Iterator[EmulatedFabric]:
    with TemporaryDirectory(prefix="swot-") as folder:
        yield EmulatedFabric.create(Path(folder), schedule.job.fabric, time_scale)


def _emulation(schedule: Schedule, fabric: EmulatedFabric, launched: Launched) -> Emulation:
    return Emulation(
        correct=None,
        dark_sends=fabric.dark_sends,
        predicted_us=schedule.completion_time_us,
        measured_us=None,
        time_scale=fabric.time_scale,
        settings_made=sum(switch.changes for switch in launched.controller.switches),
        ranks=launched.report.ranks if launched.report else (),
        error=launched.error,
    )


def _clock_s(schedule: Schedule, time_scale: float) -> float:
    return schedule.completion_time_us * time_scale / 1e6


def _time_scale(schedule: Schedule, plans: Plans) -> float:
    operations = [own for plan in plans.shims for call in plan.calls for own in call.operations]
    moved = sum(length for own in operations for _, _, length in own.ranges)
    work_s = len(operations) * _OPERATION_S + moved / _BYTES_PER_S
    crowding = min(1 + os.getloadavg()[0] / (os.cpu_count() or 1), _MOST_CROWDING)
    run_s = max(_SHORTEST_RUN_S, _HEADROOM * work_s) * crowding
    return float(f"{max(1, run_s * 1e6 / max(schedule.completion_time_us, 1)):.2g}")


def _check_memory(plans: Plans) -> None:
    calls = [call for plan in plans.shims for call in plan.calls]
    # The second copy is for working out what a buffer must hold.
    needed = sum(2 * sum(map(sum, call.blocks.values())) + call.scratch_bytes for call in calls)
    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    if needed > limit:
        raise InputError(
            f"collectives: the nodes' buffers come to {format_size(needed)}, and the limit is half "
            f"of this machine's memory, {format_size(limit)}; divide the sizes and the bandwidth "
            "by one factor, which leaves the times as they are"
        )
