"""One rank's operations: what to send, receive and reduce, with whom, where, and after what."""

from typing import Any, NamedTuple

import numpy as np

from ...models.base import Ints
from ...models.circuit import IDLE
from ...models.collective import Collective
from ...models.errors import InputError
from ...models.job import predecessors
from ...models.plans import Buffer, Call, ShimPlan
from ...models.schedule import Schedule
from ...models.wiring import Wiring
from ..arrays import inverted, starts
from ..verifier.reading import Reading
from ..verifier.trees import block_count
from .flows import programmer_for
from .hazards import waits
from .program import Programmer, Work, block_lengths
from .ranges import INPUT, NOTHING, OUTPUT, cut, in_bytes, rows
from .repeats import first_alike, repeated
from .routes import exchanged


class _Operation(NamedTuple):
    order: tuple[float, bool]  # at one moment, local work goes before transfers
    reads: Ints
    writes: Ints
    fields: dict[str, Any]


def shim_plan(schedule: Schedule, rank: int, wiring: Wiring | None = None) -> ShimPlan:
    return ShimPlanner(schedule, wiring).plan(rank)


class ShimPlanner:
    """Derives the plans of many ranks from one verified schedule, reading it once."""

    def __init__(self, schedule: Schedule, wiring: Wiring | None = None) -> None:
        if wiring:
            wiring.check_against(schedule.job.fabric)
        self._schedule, self._reading = schedule, Reading(schedule)
        self._cables = wiring.cables if wiring else ()
        self._senders = [inverted(peers) for peers in self._reading.peers]
        self._firsts = first_alike(self._reading)
        self._programmers: dict[tuple[int, int], Programmer] = {}

    def plan(self, rank: int) -> ShimPlan:
        job = self._schedule.job
        if not 0 <= rank < job.fabric.nodes:
            raise InputError(f"rank: must be from 0 to {job.fabric.nodes - 1}, not {rank}")
        calls: list[Call] = []
        for index, first in enumerate(self._firsts):
            calls.append(
                self._call(index, rank)
                if first == index
                else repeated(self._reading, calls[first], index)
            )
        return ShimPlan(
            digest=self._schedule.digest,
            rank=rank,
            nodes=job.fabric.nodes,
            start=job.start,
            cables=tuple(cable for cable in self._cables if cable.node == rank),
            calls=tuple(calls),
        )

    def _call(self, index: int, rank: int) -> Call:
        collective = self._schedule.job.collectives[index]
        groups = [] if collective.kind == "compute" else self._reading.members(collective)
        group, nodes = next(((g, own) for g, own in enumerate(groups) if rank in own), (0, []))
        blocks: dict[Buffer, Ints] = {}
        operations: list[dict[str, Any]] = []
        scratch = 0
        if collective.kind == "custom":
            blocks, operations = self._custom(index, rank)
        elif nodes:
            position = nodes.index(rank)
            blocks, drafts = _buffers(collective, group, len(nodes), position)
            scratch = self._follow_flow(index, group, position, rank, drafts)
            drafts.sort(key=lambda draft: draft.order)
            after = waits([d.reads for d in drafts], [d.writes for d in drafts])
            operations = [d.fields | {"after": own} for d, own in zip(drafts, after, strict=True)]
        element = collective.element_bytes
        return Call.model_validate(
            {
                "collective": index,
                "kind": collective.kind,
                "dtype": "uint8" if collective.kind == "custom" else collective.dtype,
                "group": nodes,
                "root": collective.root,
                "after": predecessors(collective.after, index),
                "delay_us": collective.delay,
                "blocks": {name: (lengths * element).tolist() for name, lengths in blocks.items()},
                "scratch_bytes": scratch * element,
                "operations": operations,
            }
        )

    def _follow_flow(
        self, index: int, group: int, position: int, rank: int, drafts: list[_Operation]
    ) -> int:
        """Add the operations of the group's flow. Returns the scratch elements that they need."""
        collective = self._schedule.job.collectives[index]
        for number, movement in enumerate(self._schedule.collectives[index].movements):
            if movement.groups and group not in movement.groups:
                continue
            if (index, number) not in self._programmers:
                flow = self._schedule.flows[movement.flow]
                hops = self._reading.hops(collective, movement)
                self._programmers[index, number] = programmer_for(flow, hops, collective, group)
            programmer = self._programmers[index, number]
            program, element = programmer.program(position), collective.element_bytes
            drafts += [_local(work, element) for work in program.work if len(work.ranges)]
            for hop, steps in enumerate(movement.hops):
                order = (programmer.hops.start_us[hop], True)
                for step in steps:
                    messages = program.sends[hop], program.receives[hop]
                    drafts += self._transfers(step, rank, order, *messages, element)
            return programmer.scratch_elements
        return 0

    def _transfers(
        self,
        step: int,
        rank: int,
        order: tuple[float, bool],
        outgoing: Ints,
        incoming: Ints,
        element: int,
    ) -> list[_Operation]:
        circuit, pieces = self._schedule.steps[step].circuit, self._reading.pieces[step]
        transfers, first = [], 0
        for piece in pieces:
            count = piece.event.bytes // element
            for name, peer, message in (
                ("send", int(self._reading.peers[circuit][rank]), outgoing),
                ("receive", int(self._senders[circuit][rank]), incoming),
            ):
                if peer == IDLE:
                    continue
                ranges = cut(message, first, count) if len(pieces) > 1 else message
                fields = {
                    "type": name,
                    "step": step,
                    "switch": piece.switch,
                    "piece": piece.position,
                    "setting": piece.setting,
                    "peer": peer,
                    "ranges": in_bytes(ranges, element),
                    "start_us": piece.event.start_us,
                    "end_us": piece.event.end_us,
                }
                touched = (ranges, NOTHING) if name == "send" else (NOTHING, ranges)
                transfers.append(_Operation(order, *touched, fields))
            first += count
        return transfers

    def _custom(self, index: int, rank: int) -> tuple[dict[Buffer, Ints], list[dict[str, Any]]]:
        """Each step has its own block of `input` and `output`, and waits as the job says."""
        indices = self._reading.steps_of[index]
        steps = [self._schedule.steps[step] for step in indices]
        sent, received = (
            np.array([step.bytes * (maps[step.circuit][rank] != IDLE) for step in steps], np.int64)
            for maps in (self._reading.peers, self._senders)
        )
        sources, targets = rows(INPUT, starts(sent), sent), rows(OUTPUT, starts(received), received)
        operations: list[dict[str, Any]] = []
        latest: dict[int, set[int]] = {}  # this rank's last operations up to each step
        for position in np.argsort([self._reading.start_us[s] for s in indices], kind="stable"):
            step = indices[position]
            after = {own for other in steps[position].after for own in latest.get(other, ())}
            messages = sources[position : position + 1], targets[position : position + 1]
            transfers = self._transfers(step, rank, (0.0, True), *messages, 1)
            latest[step] = set(range(len(operations), len(operations) + len(transfers))) or after
            operations += [transfer.fields | {"after": sorted(after)} for transfer in transfers]
        return {"input": sent, "output": received}, operations


def _buffers(
    collective: Collective, group: int, size: int, position: int
) -> tuple[dict[Buffer, Ints], list[_Operation]]:
    """The blocks of each buffer, and the copy of what stays on the rank."""
    if collective.kind not in ("alltoall", "alltoallv", "sendrecv"):
        return {"data": block_lengths(collective.elements, block_count(collective, size))}, []
    sent, received = exchanged(collective, group, size, position)
    stays = Work(
        0.0,
        "copy",
        rows(OUTPUT, starts(received)[position], received[position]),
        rows(INPUT, starts(sent)[position], sent[position]),
    )
    copies = [_local(stays, collective.element_bytes)] if sent[position] else []
    return {"input": sent, "output": received}, copies


def _local(work: Work, element: int) -> _Operation:
    fields = {
        "type": work.type,
        "ranges": in_bytes(work.ranges, element),
        "sources": in_bytes(work.sources, element),
    }
    return _Operation((work.time_us, False), work.sources, work.ranges, fields)
