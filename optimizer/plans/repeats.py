"""An iteration's layers repeat, so most calls are an earlier one on other pieces."""

from ...models.job import predecessors
from ...models.plans import Call, Operation, Transfer
from ..verifier.reading import Reading


def first_alike(reading: Reading) -> list[int]:
    """For each collective, the first with the same data on like pieces in the same order."""
    schedule, firsts = reading.schedule, []
    known: dict[object, int] = {}
    for index, collective in enumerate(schedule.job.collectives):
        steps = reading.steps_of[index]
        place = {step: position for position, step in enumerate(steps)}
        times = [own[step] for step in steps for own in (reading.start_us, reading.end_us)]
        order = {time: position for position, time in enumerate(sorted(times))}
        shape = (
            collective.timeless,
            tuple(order[time] for time in times),
            tuple(schedule.steps[step].circuit for step in steps),
            tuple(tuple(piece.event.bytes for piece in reading.pieces[step]) for step in steps),
            tuple(
                (
                    own.groups,
                    own.flow,
                    tuple(tuple(place[step] for step in hop) for hop in own.hops),
                )
                for own in schedule.collectives[index].movements
            ),
        )
        firsts.append(index if collective.kind == "custom" else known.setdefault(shape, index))
    return firsts


def repeated(reading: Reading, call: Call, index: int) -> Call:
    """The call, for a later collective that is alike."""
    pieces = {
        (old.switch, old.position): new
        for before, step in zip(
            reading.steps_of[call.collective], reading.steps_of[index], strict=True
        )
        for old, new in zip(reading.pieces[before], reading.pieces[step], strict=True)
    }

    def moved(operation: Operation) -> Operation:
        if not isinstance(operation, Transfer):
            return operation
        piece = pieces[operation.switch, operation.piece]
        where = {"switch": piece.switch, "piece": piece.position, "setting": piece.setting}
        when = {"start_us": piece.event.start_us, "end_us": piece.event.end_us}
        return operation.model_copy(update={"step": piece.event.step, **where, **when})

    collective = reading.schedule.job.collectives[index]
    return call.model_copy(
        update={
            "collective": index,
            "after": predecessors(collective.after, index),
            "delay_us": collective.delay,
            "operations": tuple(map(moved, call.operations)),
        }
    )
