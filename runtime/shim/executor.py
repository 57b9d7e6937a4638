"""Carries out granted calls. Each port has one thread that sends and one that receives.

Those threads take their pieces in planned order, iteration after iteration, passing over the slots
that were skipped. Both ends of a connection therefore always agree on what comes next.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import count
from threading import Condition, Lock, Thread
from typing import NamedTuple

import numpy as np

from ...models.plans import Combine, Transfer
from ..errors import RunError
from ..protocol import FOREVER, Arrived, Done, FromRank, Lit
from .memory import Layout, Payload, Reduce, Workspaces, paired
from .program import Program
from .transport import Port, Stamp


@dataclass(eq=False)
class Run:
    """One slot in one iteration. `waits` also counts the caller's buffers as awaited."""

    program: Program
    iteration: int
    waits: list[int]
    left: int
    done: Future[None] = field(default_factory=Future)
    layout: Layout = field(init=False)
    reduce: Reduce | None = None


class _Turn(NamedTuple):
    program: Program
    operation: int
    transfer: Transfer
    ends_setting: bool


@dataclass(eq=False)
class _Lane:
    turns: list[_Turn]
    woken: Condition
    iteration: int = 0
    turn: _Turn | None = None  # the one that it sleeps on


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
        self._runs: dict[tuple[str, int], Run] = {}
        self._lit: dict[int | None, tuple[int, int]] = defaultdict(lambda: (-1, 0))
        self._stopped = False
        self.operations_done = 0
        self._lanes = [_Lane(own, Condition(self._lock)) for own in _turns(self._programs.values())]
        self.threads = [
            Thread(target=self._work, args=(lane,), name="swot-port", daemon=True)
            for lane in self._lanes
        ]
        for thread in self.threads:
            thread.start()

    def grant(self, key: str, iteration: int) -> Run:
        program = self._programs[key]
        waits = [len(operation.after) + 1 for operation in program.operations]
        run = Run(program, iteration, waits, left=len(waits) + 1)
        with self._lock:
            self._runs[key, iteration] = run
            self._settled[key] += 1
        return run

    def skip(self, key: str) -> None:
        with self._lock:
            self._settled[key] += 1
            self._wake()

    def light(self, lit: Lit) -> None:
        with self._lock:
            self._lit[lit.switch] = lit.iteration, lit.setting
            self._wake()

    def begin(self, run: Run, payload: Payload) -> None:
        run.layout = Layout(run.program.call, payload, self._workspaces)
        run.reduce = payload.reduce
        self._advance(run, range(len(run.waits)))

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._wake()

    def _work(self, lane: _Lane) -> None:
        try:
            for lane.iteration in count():
                for turn in lane.turns:
                    with self._lock:
                        lane.turn = turn
                        while not self._may_go(lane, turn):
                            lane.woken.wait()
                        lane.turn = None
                        run = self._runs.get((turn.program.key, lane.iteration))
                    if self._stopped:
                        return
                    if run:
                        self._transfer(run, turn)
                    del run  # or the caller's buffers would be held until the next call
        except Exception as fault:
            self._on_fault(fault)

    def _may_go(self, lane: _Lane, turn: _Turn) -> bool:
        if self._stopped or self._settled[turn.program.key] <= lane.iteration:
            return self._stopped
        run, transfer = self._runs.get((turn.program.key, lane.iteration)), turn.transfer
        if run is None or run.waits[turn.operation]:
            return run is None
        if transfer.type == "receive" or transfer.setting is None:
            return True
        return self._lit[transfer.switch] >= (lane.iteration, transfer.setting)

    def _wake(self) -> None:
        for lane in self._lanes:
            if lane.turn and self._may_go(lane, lane.turn):
                lane.woken.notify()

    def _transfer(self, run: Run, turn: _Turn) -> None:
        transfer, switch = turn.transfer, turn.transfer.switch
        port, stamp = self._ports[switch], Stamp(run.iteration, transfer.piece)
        move = port.send if transfer.type == "send" else port.receive
        try:
            move(transfer.peer, stamp, run.layout.views(transfer.ranges))
        except OSError as fault:
            where = "within the server" if switch is None else f"on switch {switch}"
            raise ConnectionError(f"lost rank {transfer.peer} {where}: {fault}") from None
        if turn.ends_setting and switch is not None and self._lit[switch][0] != FOREVER:
            self._tell(Arrived(switch=switch, iteration=run.iteration, piece=transfer.piece))
        self._advance(run, run.program.followers[turn.operation])

    def _advance(self, run: Run, followers: Iterable[int]) -> None:
        """One thing has ended: release its followers, and do the local work among them."""
        program, local = run.program, []
        while True:
            with self._lock:
                for follower in followers:
                    run.waits[follower] -= 1
                    if not run.waits[follower] and follower not in program.transfers:
                        local.append(follower)
                run.left -= 1
                self.operations_done += 1
                if is_last := not run.left:
                    del self._runs[program.key, run.iteration]
                self._wake()
            if not local:
                break
            index = local.pop()
            if isinstance(operation := program.operations[index], Combine):
                _combine(run, operation)
            followers = program.followers[index]
        if is_last:
            self._workspaces.give_back(run.layout.workspace)
            self._tell(Done(slot=program.key, iteration=run.iteration))
            run.done.set_result(None)


def _combine(run: Run, operation: Combine) -> None:
    work = run.reduce if operation.type == "reduce" else np.copyto
    if work is None:
        raise RunError(f"the plan reduces in a {run.program.call.kind}")
    views = run.layout.views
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
            lanes[own.switch, own.type].append(_Turn(program, index, own, ends_setting))
    return [sorted(turns, key=lambda turn: turn.transfer.piece) for turns in lanes.values()]
