"""One rank's part in a run: offers its calls to the controller, and runs those that are granted."""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread, current_thread
from typing import Any, TypeAlias

from ...models.errors import InputError
from ...models.plans import ShimPlan
from .. import protocol
from ..errors import RunError
from ..protocol import NOT_PLANNED, Address, Decline, Grant
from .executor import Execution, Executor
from .link import Link
from .memory import Payload, Workspaces
from .program import Program, programs
from .session import Request, Session, Ticket
from .transport import Port, Transport

Wrap: TypeAlias = Callable[[Port, int | None], Port]

CONNECT_S = 30.0
_GRACE_S = 1.0
_POLL_S = 0.002


class Shim(Session):
    """Joins the run, and returns once all ranks and the controller have confirmed the plan.

    `wrap` stands between the executor and each switch's transport. With `whole_calls`, the caller
    follows the job itself, custom steps and relayed messages included.
    """

    def __init__(
        self,
        plan: ShimPlan,
        controller: Address,
        token: str,
        *,
        wrap: Wrap = lambda port, _: port,
        whole_calls: bool = False,
        connect_s: float = CONNECT_S,
    ) -> None:
        super().__init__(plan.rank)
        self._lock, self._ended, self._leaving = Lock(), Event(), False
        self._fault: str | None = None
        self._guarded: set[Future[Any]] = set()
        self._offered: dict[int, _Offered] = {}
        self._numbers, self._bypassed = count(), set[str]()
        self._transports: dict[int | None, Transport] = {}
        own = list(programs(plan, whole_calls=whole_calls))
        workspaces = Workspaces(program.call for program in own)
        self._link = Link(controller, token, connect_s)
        try:
            usable = self._join(plan, own, token)
        except BaseException as fault:
            self._link.send(protocol.Abort(cause=str(fault)))
            self._shut()
            raise
        self._covered = {(program.shape.family, program.shape.members) for program in usable}
        ports = {switch: wrap(port, switch) for switch, port in self._transports.items()}
        self.executor = Executor(usable, ports, workspaces, self._link.send, self._on_fault)
        self._listener = Thread(target=self._listen, name="swot-controller", daemon=True)
        self._listener.start()

    def announce(self, request: Request) -> Ticket:
        self.check()
        if (request.shape.family, request.shape.members) not in self._covered:
            self.uncovered(request.name)
            return Ticket()
        number = next(self._numbers)
        ticket = self._offered[number] = _Offered(self, request.name)
        self._link.send(
            protocol.Offer(
                number=number,
                channel=request.channel,
                shape=request.shape,
                usable=request.usable,
                tag=request.tag,
                eager=request.eager,
                collective=request.collective,
            )
        )
        return ticket

    def uncovered(self, name: str, cause: str = NOT_PLANNED) -> None:
        self.check()
        super().uncovered(name, cause)

    def bypass(self, channel: str) -> None:
        if channel not in self._bypassed:
            self._bypassed.add(channel)
            self._link.send(protocol.Bypass(channel=channel))

    def guard(self, future: Future[Any]) -> None:
        with self._lock:
            self._guarded.add(future)
        future.add_done_callback(self._release)
        if self._fault:
            _fail(future, self._fault)

    def check(self) -> None:
        if self._fault:
            raise RunError(self._fault)

    def abort(self, cause: str) -> None:
        """End the run on every rank."""
        self._link.send(protocol.Abort(cause=cause))
        self._end(f"rank {self.rank}: {cause}")

    def close(self) -> None:
        if not self._ended.is_set():
            self._leaving = True
            self._link.send(protocol.Leave(report=self.report()))
            self._ended.wait()  # the controller hangs up, or the link times out
        for thread in (*self.executor.threads, self._listener):
            if thread is not current_thread():
                thread.join(_GRACE_S)

    def _join(self, plan: ShimPlan, own: list[Program], token: str) -> list[Program]:
        interfaces: dict[int | None, str] = {c.switch: c.interface for c in plan.cables}
        interfaces[None] = self._link.host
        for switch in {t.switch for program in own for t in program.transfers.values()}:
            if switch not in interfaces:
                raise InputError(
                    f"wiring: the plan names no interface of node {plan.rank} for switch {switch}; "
                    "set SWOT_WIRING, or export the plan with --wiring"
                )
            self._transports[switch] = Transport(plan.rank, switch, interfaces[switch])
        self._link.send(
            protocol.Hello(
                rank=plan.rank,
                digest=plan.digest,
                cables=plan.cables,
                listeners=tuple((s, port.address) for s, port in self._transports.items()),
                slots=tuple(program.part() for program in own),
            )
        )
        Thread(target=self._beat, name="swot-heartbeat", daemon=True).start()
        while not isinstance(start := self._link.receive(), protocol.Start):
            pass
        listeners = {rank: dict(own) for rank, own in start.listeners.items()}
        for switch, transport in self._transports.items():
            peers = {rank: own[switch] for rank, own in listeners.items() if switch in own}
            transport.start(peers, token + start.run, self._link.timeout_s)
        granted = set(start.slots)
        return [program for program in own if program.key in granted]

    def _beat(self) -> None:
        while not self._ended.wait(self._link.timeout_s / protocol.HEARTBEATS_PER_TIMEOUT):
            # Heartbeats begin before the executor, while other ranks are still joining.
            done = self.executor.operations_done if hasattr(self, "executor") else 0
            self._link.send(protocol.Heartbeat(operations=done))

    def _listen(self) -> None:
        try:
            while True:
                match message := self._link.receive():
                    case protocol.Lit():
                        self.executor.light(message)
                    case protocol.Skip():
                        self.executor.skip(message.slot)
                    case Grant() | Decline():
                        self._answer(message)
        except Exception as fault:
            self._end("this rank has left it" if self._leaving else str(fault))

    def _answer(self, message: Grant | Decline) -> None:
        ticket = self._offered[message.number]

        def retire() -> None:
            self._offered.pop(message.number).wake()

        if isinstance(message, Decline):
            self.uncovered(ticket.name, message.cause)
            retire()
        else:
            ticket.size, ticket.tag = message.size, message.tag
            ticket.execution = self.executor.grant(message.slot, message.iteration, retire)
            self._planned += 1
            ticket.wake()

    def _on_fault(self, fault: Exception) -> None:
        # A peer that hangs up has mostly been told why, and this rank is about to be.
        if not self._ended.wait(_GRACE_S if isinstance(fault, ConnectionError) else 0):
            self.abort(str(fault) if isinstance(fault, RunError | OSError) else repr(fault))

    def _end(self, cause: str) -> None:
        with self._lock:
            if self._fault:
                return
            self._fault = f"the run has ended: {cause}"
            waiting = list(self._guarded)
        self.executor.stop()
        self._shut()
        for ticket in self._offered.copy().values():
            ticket.wake()
        for future in waiting:
            _fail(future, self._fault)

    def _shut(self) -> None:
        self._ended.set()
        for transport in self._transports.values():
            transport.close()
        self._link.close()

    def _release(self, future: Future[Any]) -> None:
        with self._lock:
            self._guarded.discard(future)


class _Offered(Ticket):
    """It is woken by the controller's answer, by the end of its call and by the end of the run."""

    def __init__(self, shim: Shim, name: str) -> None:
        self._shim, self.name = shim, name
        self.execution: Execution | None = None
        self._is_answered, self._wakings = False, SimpleQueue[None]()

    def wake(self) -> None:
        self._wakings.put(None)

    def is_granted(
        self, timeout_s: float | None = None, while_waiting: Callable[[], object] | None = None
    ) -> bool:
        if not self._is_answered:
            try:
                self._sleep(timeout_s, while_waiting)
            except Empty:
                self._shim.abort(f"not every rank made its {self.name} within {timeout_s:g} s")
            self._shim.check()
            self._is_answered = True
        return self.execution is not None

    def run(self, payload: Payload, while_waiting: Callable[[], object] | None = None) -> None:
        assert self.execution
        self._shim.executor.begin(self.execution, payload)
        self._sleep(None, while_waiting)
        self._shim.check()

    def _sleep(self, timeout_s: float | None, while_waiting: Callable[[], object] | None) -> None:
        self._shim.check()  # the run may have ended before this ticket was made
        while while_waiting:
            with suppress(Empty):
                return self._wakings.get(timeout=_POLL_S)
            while_waiting()
        return self._wakings.get(timeout=timeout_s)


def _fail(future: Future[Any], cause: str) -> None:
    with suppress(InvalidStateError):
        future.set_exception(RunError(cause))
