"""Every byte is carried, nothing starts early, and each collective gives its result."""

from collections import defaultdict

import numpy as np

from ...models.circuit import IDLE
from ...models.collective import Collective
from ...models.errors import InvalidScheduleError
from ...models.flows import Routes, Trees
from ...models.job import predecessors
from ...models.schedule import CollectiveResult, Movement
from .reading import Reading
from .routes import check_routes
from .rules import at, close, require
from .sums import check_sums
from .trees import check_trees


def check_collectives(reading: Reading) -> float:
    """Returns when the last collective ends."""
    job, results = reading.schedule.job, reading.schedule.collectives
    require(len(results) == len(job.collectives), "there is not one result for each collective")
    ends: list[float] = []
    proved: set[object] = set()
    for index, (collective, result) in enumerate(zip(job.collectives, results, strict=True)):
        before = [ends[other] for other in predecessors(collective.after, index)]
        ready_us, steps = max(before, default=0.0) + collective.delay, reading.steps_of[index]
        ends.append(max((reading.end_us[step] for step in steps), default=ready_us))
        try:
            _check_steps(reading, collective, steps, ready_us)
            require(
                close(result.ready_us, ready_us) and close(result.end_us, ends[-1]),
                "its reported times are not those of its steps",
            )
            require(
                job.max_scratch is None or result.scratch_bytes <= job.max_scratch,
                "its scratch memory is above `max_scratch`",
            )
            if collective.kind == "custom":
                _check_custom(reading, collective, steps)
            _check_movements(reading, collective, result, steps, proved)
        except InvalidScheduleError as fault:
            raise InvalidScheduleError(f"collective {index}: {fault}") from None
    return max(ends)


def _check_steps(
    reading: Reading, collective: Collective, steps: list[int], ready_us: float
) -> None:
    element, own = collective.element_bytes, set(steps)
    for index in steps:
        step, start_us = reading.schedule.steps[index], reading.start_us[index]
        sizes = [piece.event.bytes for piece in reading.pieces[index]]
        if not sizes or sum(sizes) != step.bytes:
            raise InvalidScheduleError(f"step {index} carries {sum(sizes)} of {step.bytes} bytes")
        if any(size == 0 or size % element for size in sizes):
            raise InvalidScheduleError(f"a piece of step {index} is empty or splits an element")
        if not own.issuperset(step.after):
            raise InvalidScheduleError(f"step {index} is after a step that is not the collective's")
        waits_us = max((reading.end_us[other] for other in step.after), default=0.0)
        if start_us < waits_us or (start_us < ready_us and not close(start_us, ready_us)):
            raise InvalidScheduleError(f"step {index} starts before it is ready")


def _check_custom(reading: Reading, collective: Collective, steps: list[int]) -> None:
    asked = collective.steps or ()
    require(len(steps) == len(asked), "custom steps were added or dropped")
    for position, (index, wanted) in enumerate(zip(steps, asked, strict=True)):
        step = reading.schedule.steps[index]
        require(step.bytes == wanted.size, f"custom step {position} changed size")
        require(
            np.array_equal(reading.peers[step.circuit], wanted.circuit.peer_array(reading.nodes)),
            f"custom step {position} changed circuit",
        )
        waits = {steps[other] for other in predecessors(wanted.after, position)}
        require(waits <= set(step.after), f"custom step {position} lost a dependency")


def _check_movements(
    reading: Reading,
    collective: Collective,
    result: CollectiveResult,
    steps: list[int],
    proved: set[object],
) -> None:
    if collective.kind in ("custom", "compute"):
        require(not result.movements, f"{collective.kind} has no flow")
        require(collective.kind == "custom" or not steps, "compute has no steps")
        return
    members = reading.members(collective)
    served: set[int] = set()
    movements_of: dict[int, tuple[int, ...]] = {}
    for number, movement in enumerate(result.movements):
        groups = movement.groups or range(len(members))
        require(served.isdisjoint(groups), "a group follows two flows")
        served.update(groups)
        used = [step for hop in movement.hops for step in hop]
        require(movement.hops and all(movement.hops), "a hop has no step")
        require(len(set(used)) == len(used), "a step carries two hops of one flow")
        require(set(used) <= set(steps), "a hop names a step that is not the collective's")
        movements_of |= {step: (*movements_of.get(step, ()), number) for step in used}
        _check_flow(reading, collective, movement, proved)
    require(len(movements_of) == len(steps), "a step carries no hop")
    _check_senders(reading, members, result, movements_of)
    for group, nodes in enumerate(members):
        if group not in served and len(nodes) > 1:
            require(not _moves_data(collective, group), f"nothing moves the data of group {group}")


def _check_senders(
    reading: Reading,
    members: list[list[int]],
    result: CollectiveResult,
    movements_of: dict[int, tuple[int, ...]],
) -> None:
    """Every pair of a step's circuit takes part, so one that no plan lists would be waited for."""
    circuits_of = defaultdict(set)
    for step, numbers in movements_of.items():
        circuits_of[numbers].add(reading.schedule.steps[step].circuit)
    for numbers, circuits in circuits_of.items():
        chosen = (result.movements[number].groups or range(len(members)) for number in numbers)
        groups = [members[group] for group in set().union(*chosen)]
        if sum(map(len, groups)) == reading.nodes:
            continue
        outside = np.ones(reading.nodes, bool)
        outside[np.concatenate(groups)] = False
        for circuit in circuits:
            for node in np.flatnonzero(outside & (reading.peers[circuit] != IDLE))[:1]:
                raise InvalidScheduleError(
                    f"node {node} sends on circuit {circuit}, in a step that it has no part in"
                )


def _moves_data(collective: Collective, group: int) -> bool:
    if collective.kind == "alltoallv":
        matrix = np.array(collective.matrix_of(group))
        return bool(matrix.sum() > matrix.trace())
    if collective.kind == "sendrecv":
        return bool(collective.size and collective.pairs)
    return bool(collective.size)


def _check_flow(
    reading: Reading, collective: Collective, movement: Movement, proved: set[object]
) -> None:
    flow = at(reading.schedule.flows, movement.flow, "flow")
    hops = reading.hops(collective, movement)
    groups = movement.groups or range(len(reading.members(collective)))
    # A proof rests only on these, so the repeated layers of an iteration need just one.
    _, order = np.unique(np.concatenate([hops.start_us, hops.end_us]), return_inverse=True)
    facts = (
        (collective.kind, collective.elements, collective.element_bytes, collective.root),
        (collective.pairs, collective.matrix, collective.matrices, movement.groups),
        (movement.flow, id(hops.maps), hops.map_of.tobytes(), hops.elements.tobytes()),
        order.tobytes(),
    )
    if facts in proved:
        return
    if isinstance(flow, Routes):
        matrices = {collective.matrix_of(group) for group in groups if collective.matrices}
        require(len(matrices) <= 1, "groups with different matrices share a movement")
        check_routes(flow, hops, collective, groups[0])
    elif isinstance(flow, Trees):
        check_trees(flow, hops, collective)
    else:
        check_sums(flow, hops, collective)
    proved.add(facts)
