"""Carries out granted calls. Each port has two lanes: a thread that sends, and one that receives.

A lane is handed its pieces in planned order, iteration after iteration, passing over the slots that
were skipped. Both ends of a connection therefore always agree on what comes next.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from queue import SimpleQueue
from threading import Lock, Thread
from typing import NamedTuple

import numpy as np

from ...models.plans import Combine, Transfer
from ..errors import RunError
from ..protocol import FOREVER, Arrived, Done, FromRank, Lit
from .memory import Layout, Payload, Reduce, Workspaces, paired
from .program import Program
from .transport import Port, Stamp


@dataclass(eq=False)
class Execution:
    """One slot in one iteration. `waits` and `left` also count the caller's buffers as awaited."""

    program: Program
    iteration: int
    waits: list[int]
    left: int
    on_done: Callable[[], object]
    layout: Layout = field(init=False)
    reduce: Reduce | None = None


class _Turn(NamedTuple):
    slot: str
    operation: int
    transfer: Transfer
    ends_setting: bool


@dataclass(eq=False)
class _Lane:
    turns: list[_Turn]
    passed: int = 0  # turns handed over or skipped, in all iterations
    ready: SimpleQueue[tuple[Execution, _Turn] | None] = field(default_factory=SimpleQueue)


class Executor:
    def __init__(
        self,
        programs: Iterable[Program],
        ports: Mapping[int | None, Port],
        workspaces: Workspaces,
        tell: Callable[[FromRank], None],
        on_fault: Callable[[Exception], None],
    ) -> None:
        self._programs = {program.key: program for program in programs}
        self._ports, self._tell, self._on_fault = ports, tell, on_fault
        self._lock, self._workspaces = Lock(), workspaces
        self._settled = dict.fromkeys(self._programs, 0)
        self._executions: dict[tuple[str, int], Execution] = {}
        self._lit: dict[int | None, tuple[int, int]] = defaultdict(lambda: (-1, 0))
        self.operations_done = 0
        self._lanes = [_Lane(own) for own in _turns(self._programs.values())]
        self.threads = [
            Thread(target=self._work, args=(lane,), name="swot-port", daemon=True)
            for lane in self._lanes
        ]
        for thread in self.threads:
            thread.start()

    def grant(self, key: str, iteration: int, on_done: Callable[[], object]) -> Execution:
        program = self._programs[key]
        waits = [len(operation.after) + 1 for operation in program.operations]
        execution = Execution(program, iteration, waits, len(waits) + 1, on_done)
        with self._lock:
            self._executions[key, iteration] = execution
            self._settled[key] += 1
        return execution

    def skip(self, key: str) -> None:
        with self._lock:
            self._settled[key] += 1
            self._hand_out()

    def light(self, lit: Lit) -> None:
        with self._lock:
            self._lit[lit.switch] = lit.iteration, lit.setting
            self._hand_out()

    def begin(self, execution: Execution, payload: Payload) -> None:
        try:
            execution.layout = Layout(execution.program.call, payload, self._workspaces)
            execution.reduce = payload.reduce
            self._advance(execution, range(len(execution.waits)))
        except Exception as fault:
            self._on_fault(fault)

    def stop(self) -> None:
        for lane in self._lanes:
            lane.ready.put(None)

    def _hand_out(self) -> None:
        """Give each lane its next turns, as far as they may go. The lock is held."""
        for lane in self._lanes:
            while True:
                iteration, index = divmod(lane.passed, len(lane.turns))
                turn = lane.turns[index]
                if self._settled[turn.slot] <= iteration:
                    break
                if execution := self._executions.get((turn.slot, iteration)):
                    if execution.waits[turn.operation] or self._is_dark(turn.transfer, iteration):
                        break
                    lane.ready.put((execution, turn))
                lane.passed += 1

    def _is_dark(self, transfer: Transfer, iteration: int) -> bool:
        if transfer.type == "receive" or transfer.setting is None:
            return False
        return self._lit[transfer.switch] < (iteration, transfer.setting)

    def _work(self, lane: _Lane) -> None:
        try:
            while ready := lane.ready.get():
                self._transfer(*ready)
        except Exception as fault:
            self._on_fault(fault)

    def _transfer(self, execution: Execution, turn: _Turn) -> None:
        transfer, switch, iteration = turn.transfer, turn.transfer.switch, execution.iteration
        port, stamp = self._ports[switch], Stamp(iteration, transfer.piece)
        move = port.send if transfer.type == "send" else port.receive
        try:
            move(transfer.peer, stamp, execution.layout.views(transfer.ranges))
        except OSError as fault:
            where = "within the server" if switch is None else f"on switch {switch}"
            raise ConnectionError(f"lost rank {transfer.peer} {where}: {fault}") from None
        if turn.ends_setting and switch is not None and self._lit[switch][0] != FOREVER:
            self._tell(Arrived(switch=switch, iteration=iteration, piece=transfer.piece))
        self._advance(execution, execution.program.followers[turn.operation])

    def _advance(self, execution: Execution, followers: Iterable[int]) -> None:
        """One thing has ended: release its followers, and do the local work among them."""
        program, waits, local = execution.program, execution.waits, []
        while True:
            with self._lock:
                frees_transfer = False
                for follower in followers:
                    waits[follower] -= 1
                    if not waits[follower] and follower in program.transfers:
                        frees_transfer = True
                    elif not waits[follower]:
                        local.append(follower)
                if frees_transfer:
                    self._hand_out()
                execution.left -= 1
                self.operations_done += 1
                if is_last := not execution.left:
                    del self._executions[program.key, execution.iteration]
            if not local:
                break
            index = local.pop()
            if isinstance(operation := program.operations[index], Combine):
                _combine(execution, operation)
            followers = program.followers[index]
        if is_last:
            self._workspaces.give_back(execution.layout.workspace)
            del execution.layout  # or a lane would hold the caller's buffers until its next turn
            self._tell(Done(slot=program.key, iteration=execution.iteration))
            execution.on_done()


def _combine(execution: Execution, operation: Combine) -> None:
    work = execution.reduce if operation.type == "reduce" else np.copyto
    if work is None:
        raise RunError(f"the plan reduces in a {execution.program.call.kind}")
    views = execution.layout.views
    for target, source in paired(views(operation.ranges), views(operation.sources)):
        work(target, source)


def _turns(programs: Iterable[Program]) -> list[list[_Turn]]:
    """Each lane's transfers in order. The controller hears only of a slot's last on a setting."""
    lanes: dict[tuple[int | None, str], list[_Turn]] = defaultdict(list)
    for program in programs:
        transfers = sorted(program.transfers.items(), key=lambda item: item[1].piece)
        last = {(own.switch, own.setting): n for n, own in transfers if own.type == "receive"}
        for index, own in transfers:
            ends_setting = last.get((own.switch, own.setting)) == index
            lanes[own.switch, own.type].append(_Turn(program.key, index, own, ends_setting))
    return [sorted(turns, key=lambda turn: turn.transfer.piece) for turns in lanes.values()]
