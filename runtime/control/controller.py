"""One run: admit the ranks, confirm the plan, follow it, and end it everywhere on any fault."""

import asyncio
import secrets
import time
from collections.abc import Callable, Sequence

from ...models.base import Record
from ...models.plans import ControllerPlan
from .. import protocol
from ..drivers.base import Driver
from ..errors import RunError
from ..protocol import Abort, Address, Heartbeat, Hello, Report
from .admission import Admission
from .connections import Connections
from .matching import Matching
from .slots import Slot, gather_slots
from .switching import Switching

TIMEOUT_S = 30.0
PATIENCE_S = 1.0


class RunReport(Record):
    settings_made: int
    ranks: tuple[Report, ...]


class Controller:
    """`timeout_s` bounds any silence. `patience_s` is how long a granted call waits for calls
    that are planned ahead of it but have not been made; None waits for good."""

    def __init__(
        self,
        plan: ControllerPlan,
        drivers: Sequence[Driver],
        token: str,
        timeout_s: float = TIMEOUT_S,
        patience_s: float | None = PATIENCE_S,
    ) -> None:
        self._plan, self._drivers = plan, drivers
        self._timeout_s, self._patience_s = timeout_s, patience_s
        self.switches = [Switching(plan, n, driver, timeout_s) for n, driver in enumerate(drivers)]
        self.started_at: float | None = None
        self._hellos: dict[int, Hello] = {}
        self._connections = Connections(plan.nodes, token, timeout_s, self._handle, self.abort)
        self._reports: dict[int, Report] = {}
        self._operations: dict[int, int] = {}
        self._first_joined, self._all_joined, self._all_left = (asyncio.Event() for _ in range(3))
        self._fault: asyncio.Queue[RunError] = asyncio.Queue()
        self._admission: Admission
        self._matching: Matching

    @property
    def has_ranks(self) -> bool:
        return bool(self._hellos)

    async def serve(self, address: Address, on_listening: Callable[[Address], object]) -> RunReport:
        """Returns once every rank has left. Raises RunError, having told the ranks, on a fault."""
        cause = "the controller was stopped"
        connections = self._connections
        server = await asyncio.start_server(connections.accept, *address, limit=protocol.LINE_BYTES)
        try:
            async with asyncio.TaskGroup() as tasks:
                watchers = [
                    tasks.create_task(w) for w in (connections.keep_alive(), self._raise_fault())
                ]
                await asyncio.gather(*(switch.prepare() for switch in self.switches))
                on_listening(server.sockets[0].getsockname()[:2])
                await self._run(tasks)
                for watcher in watchers:
                    watcher.cancel()
        except* RunError as faults:
            cause = str(faults.exceptions[0])
        else:
            return RunReport(
                settings_made=sum(switch.changes for switch in self.switches),
                ranks=tuple(self._reports[rank] for rank in range(self._plan.nodes)),
            )
        finally:
            server.close()
            await connections.hang_up(cause)
            for driver in self._drivers:
                await driver.close()
        raise RunError(cause)

    def abort(self, cause: str) -> None:
        self._fault.put_nowait(RunError(cause))

    async def _run(self, tasks: asyncio.TaskGroup) -> None:
        await self._first_joined.wait()
        try:
            await asyncio.wait_for(self._all_joined.wait(), self._timeout_s)
        except TimeoutError:
            missing = sorted(set(range(self._plan.nodes)) - self._hellos.keys())
            raise RunError(f"ranks {missing[:20]} did not join in {self._timeout_s:g} s") from None
        for hello in self._hellos.values():
            self._confirm(hello)
        slots = gather_slots(self._hellos.values())
        self._start(slots)
        tell = self._connections.tell
        turning = [tasks.create_task(s.run(slots.values(), tell)) for s in self.switches]
        watcher = tasks.create_task(self._watch_progress())
        await self._all_left.wait()
        watcher.cancel()
        for switch in self.switches:
            switch.stop()
        await asyncio.wait(turning)

    def _confirm(self, hello: Hello) -> None:
        if hello.digest != self._plan.digest:
            raise RunError(
                f"rank {hello.rank} has the plan {hello.digest[:19]}, "
                f"but the controller has {self._plan.digest[:19]}"
            )
        cables = {
            c for switch in self._plan.switches for c in switch.cables if c.node == hello.rank
        }
        if cables != set(hello.cables):
            raise RunError(f"rank {hello.rank} and the controller have different wiring")

    def _start(self, slots: dict[str, Slot]) -> None:
        changing = {index for index, switch in enumerate(self.switches) if switch.changes_circuit}
        tell = self._connections.tell
        self._admission = Admission(slots, changing, self._patience_s, tell, self._wake)
        self._matching = Matching(self._admission, self._patience_s)
        listeners = {rank: hello.listeners for rank, hello in self._hellos.items()}
        run, self.started_at = secrets.token_hex(16), time.monotonic()
        for rank, hello in self._hellos.items():
            usable = tuple(part.key for part in hello.slots if part.key in slots)
            tell(rank, protocol.Start(run=run, listeners=listeners, slots=usable))

    def _handle(self, rank: int, message: protocol.FromRank) -> None:
        match message:
            case protocol.Arrived():
                self.switches[message.switch].arrive(rank, message)
            case protocol.Offer():
                self._matching.offer(rank, message)
            case protocol.Done():
                self._admission.finish(rank, message.slot, message.iteration)
            case protocol.Bypass():
                self._matching.bypass(rank, message.channel)
            case Heartbeat():
                self._operations[rank] = message.operations
            case Abort():
                raise RunError(f"rank {rank}: {message.cause}")
            case Hello():
                self._join(message)
            case protocol.Leave():
                self._leave(rank, message.report)

    def _join(self, hello: Hello) -> None:
        self._hellos[hello.rank] = hello
        self._first_joined.set()
        if len(self._hellos) == self._plan.nodes:
            self._all_joined.set()

    def _leave(self, rank: int, report: Report) -> None:
        for slot, iteration in self._admission.running:
            if rank in slot.running[iteration]:
                raise RunError(f"rank {rank} left in the middle of collective {slot.collective}")
        self._matching.leave(rank)
        self._reports[rank] = report
        if len(self._reports) == self._plan.nodes:
            self._all_left.set()

    def _wake(self) -> None:
        for switch in self.switches:
            switch.wake()

    async def _watch_progress(self) -> None:
        """Every rank may be alive and a fibre dark all the same."""
        allowed_s = self._timeout_s + (self._patience_s or 0)
        seen, since = None, time.monotonic()
        while True:
            await asyncio.sleep(self._timeout_s / protocol.HEARTBEATS_PER_TIMEOUT)
            oldest = next(iter(self._admission.running), None)
            state = oldest, sum(self._operations.values()), [s.changes for s in self.switches]
            if state != seen or any(switch.is_changing for switch in self.switches):
                seen, since = state, time.monotonic()
            elif oldest and time.monotonic() - since > allowed_s:
                slot, iteration = oldest
                raise RunError(
                    f"collective {slot.collective} has not moved for {allowed_s:g} s on ranks "
                    f"{sorted(slot.running[iteration])[:20]}; check their cables and interfaces"
                )

    async def _raise_fault(self) -> None:
        raise await self._fault.get()
