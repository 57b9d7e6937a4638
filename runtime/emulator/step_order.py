"""Holds the emulator's nodes to the schedule's order of steps and collectives.

A shim waits only for data, and so may run ahead of a schedule: the steps of a pairwise alltoall
need nothing from each other. To time the schedule itself, nodes share counts of what has ended.
"""

import multiprocessing
from collections.abc import Iterable, Sequence
from threading import Condition, Thread
from typing import Any

from ...models.plans import ShimPlan, Transfer
from ...models.schedule import Schedule
from ..shim.memory import Bytes
from ..shim.transport import Port, Stamp


class Tally:
    """Counts that are made before a fork. An entry ends once in each iteration, at its total."""

    def __init__(self, totals: Sequence[int], nodes: int) -> None:
        context = multiprocessing.get_context("fork")
        self._totals, self._counts = totals, context.Array("q", len(totals))
        self._bells = [context.Semaphore(0) for _ in range(nodes)]
        self._changed = Condition()

    def listen(self, rank: int) -> None:
        def pass_on() -> None:
            while self._bells[rank].acquire():
                with self._changed:
                    self._changed.notify_all()

        Thread(target=pass_on, daemon=True).start()

    def add(self, entry: int) -> None:
        with self._counts.get_lock():
            self._counts[entry] += 1
            has_ended = self._counts[entry] % self._totals[entry] == 0
        for bell in self._bells if has_ended else ():
            bell.release()

    def wait(self, entries: Iterable[int], iteration: int) -> None:
        counts: Any = self._counts.get_obj()
        with self._changed:
            for entry in entries:
                while counts[entry] < self._totals[entry] * (iteration + 1):
                    self._changed.wait()


class StepOrder:
    def __init__(self, schedule: Schedule, plans: Sequence[ShimPlan]) -> None:
        self._schedule = schedule
        self._step_of: dict[tuple[int | None, int], int] = {}
        receipts = [0] * len(schedule.steps)
        for own in (own for plan in plans for call in plan.calls for own in call.operations):
            if isinstance(own, Transfer) and own.ranges:
                self._step_of[own.switch, own.piece] = own.step
                receipts[own.step] += own.type == "receive"
        self.steps = Tally(receipts, len(plans))
        self.collectives = Tally([len(plans)] * len(schedule.job.collectives), len(plans))

    def listen(self, rank: int) -> None:
        self.steps.listen(rank)
        self.collectives.listen(rank)

    def wait_to_send(self, switch: int | None, stamp: Stamp) -> None:
        step = self._schedule.steps[self._step_of[switch, stamp.piece]]
        self.steps.wait(step.after, stamp.iteration)

    def count_receipt(self, switch: int | None, stamp: Stamp) -> None:
        self.steps.add(self._step_of[switch, stamp.piece])


class OrderedPort:
    def __init__(self, order: StepOrder, port: Port, switch: int | None) -> None:
        self._order, self._port, self._switch = order, port, switch

    def send(self, peer: int, stamp: Stamp, views: list[Bytes]) -> None:
        self._order.wait_to_send(self._switch, stamp)
        self._port.send(peer, stamp, views)

    def receive(self, peer: int, stamp: Stamp, views: list[Bytes]) -> None:
        self._port.receive(peer, stamp, views)
        self._order.count_receipt(self._switch, stamp)
