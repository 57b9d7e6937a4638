"""Starts the emulated switches, the controller and the nodes' processes, and sees them end."""

import asyncio
import os
import secrets
import signal
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...models.errors import InputError
from ...models.plans import ControllerPlan, ShimPlan
from ..control.controller import Controller, RunReport
from ..drivers.emulated import EmulatedDriver
from ..errors import RunError
from ..protocol import Address

LOOPBACK = "127.0.0.1"
_TIME_TO_END_S = 5.0


@dataclass(frozen=True)
class Plans:
    controller: ControllerPlan
    shims: Sequence[ShimPlan]


@dataclass(frozen=True)
class Launched:
    """`report` is None if the run failed, or if no process ever joined it."""

    controller: Controller
    report: RunReport | None
    error: str | None


@dataclass(frozen=True)
class Launcher:
    """`folder` holds an EmulatedFabric. `stdout` is a file descriptor for the processes."""

    folder: Path
    plans: Plans
    timeout_s: float
    patience_s: float | None
    stdout: int | None = None

    def run(self, command: Sequence[str], environments: Sequence[Mapping[str, str]]) -> Launched:
        """One process for each of `environments`."""
        for plan in self.plans.shims:
            (self.folder / f"rank-{plan.rank}.json").write_text(plan.model_dump_json())
        return asyncio.run(self._run(command, environments))

    async def _run(
        self, command: Sequence[str], environments: Sequence[Mapping[str, str]]
    ) -> Launched:
        plan, token, folder = self.plans.controller, secrets.token_hex(16), str(self.folder)
        drivers = [EmulatedDriver(folder, n, switch) for n, switch in enumerate(plan.switches)]
        controller = Controller(plan, drivers, token, self.timeout_s, self.patience_s)
        listening: asyncio.Future[Address] = asyncio.Future()
        serving = asyncio.create_task(controller.serve((LOOPBACK, 0), listening.set_result))
        processes: list[asyncio.subprocess.Process] = []
        try:
            either: list[asyncio.Future[Any]] = [serving, listening]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            for own in environments if listening.done() else ():
                shared = {
                    "SWOT_PLAN": folder,
                    "SWOT_WIRING": "",
                    "SWOT_EMULATOR": folder,
                    "SWOT_CONTROLLER": f"{LOOPBACK}:{listening.result()[1]}",
                    "SWOT_TOKEN": token,
                }
                processes.append(await self._spawn(command, {**os.environ, **shared, **own}))
            error = await _supervise(controller, serving, processes)
            if not serving.done():
                return Launched(controller, None, error)
            return Launched(controller, serving.result(), error)
        except RunError as fault:
            return Launched(controller, None, str(fault))
        finally:
            serving.cancel()
            await _stop(processes)

    async def _spawn(
        self, command: Sequence[str], environment: dict[str, str]
    ) -> asyncio.subprocess.Process:
        try:
            return await asyncio.create_subprocess_exec(
                *command, env=environment, stdout=self.stdout, start_new_session=True
            )
        except OSError as fault:
            raise InputError(f"cannot run {command[0]}: {fault.strerror}") from None


@contextmanager
def reserved_port() -> Iterator[int]:
    """Held on every address without listening: torch's store can take it, and nothing else."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("", 0))
        yield holder.getsockname()[1]


def torchrun_environments(nodes: int, port: int) -> list[dict[str, str]]:
    shared = {
        "MASTER_ADDR": LOOPBACK,
        "MASTER_PORT": str(port),
        "GROUP_RANK": "0",
        "GROUP_WORLD_SIZE": "1",
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1"),
    } | dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE"), str(nodes))
    ranks = ("RANK", "LOCAL_RANK", "ROLE_RANK")
    return [shared | dict.fromkeys(ranks, str(rank)) for rank in range(nodes)]


async def _supervise(
    controller: Controller,
    serving: asyncio.Task[RunReport],
    processes: list[asyncio.subprocess.Process],
) -> str | None:
    """Waits for every process. After a failure they get a while to say what they saw."""
    exits = {asyncio.ensure_future(process.wait()): n for n, process in enumerate(processes)}
    pending: set[asyncio.Future[Any]] = {serving, *exits}
    error = None
    while pending - {serving} and not error and not (serving.done() and serving.exception()):
        done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        for own, number in exits.items():
            if own in done and (code := own.result()) and not error:
                how = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
                error = f"process {number} {how}"
    if error:
        controller.abort(error)
    if pending and controller.has_ranks:
        await asyncio.wait(
            pending, timeout=_TIME_TO_END_S if error or pending - {serving} else None
        )
    return error


async def _stop(processes: list[asyncio.subprocess.Process]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):  # the first lets mpiexec stop its ranks
        for process in processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(p.wait() for p in processes)), 1)
