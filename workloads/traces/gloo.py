"""Calls on the Gloo backend, to which the profiler gives no `Collective name`.

With `record_shapes=True`, the host's `c10d::` operator has the size and the root, and the `gloo:`
event that carries it out has the dtype and the time at which it ended.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...models.errors import InputError
from .imported import Notes
from .kineto import Arguments, Profile, Shaped
from .timeline import Span


class _Operator(NamedTuple):
    kind: str
    work: str  # the name of its `gloo:` event
    # Positions among the operator's inputs.
    tensor: int
    peer: int | None = None
    splits: int | None = None


_OPERATORS = {
    "c10d::allreduce_": _Operator("allreduce", "gloo:all_reduce", 0),
    "c10d::allgather_": _Operator("allgather", "gloo:all_gather", 1),
    "c10d::_allgather_base_": _Operator("allgather", "gloo:all_gather", 1),
    "c10d::_reduce_scatter_base_": _Operator("reduce_scatter", "gloo:all_reduce", 1),
    "c10d::alltoall_base_": _Operator("alltoall", "gloo:all_to_all", 1, splits=4),
    "c10d::broadcast_": _Operator("broadcast", "gloo:broadcast", 0, peer=2),
    "c10d::reduce_": _Operator("reduce", "gloo:reduce", 0, peer=3),
    "c10d::send": _Operator("send", "gloo:send", 0, peer=2),
    "c10d::recv_": _Operator("recv", "gloo:recv", 0, peer=2),
}
# The profiler names the C++ types.
_TYPES = {
    "long int": "long", "short int": "short", "signed char": "char", "unsigned char": "byte",
}  # fmt: skip
_MOST_DIMENSIONS = 64  # as in torch


def calls(profile: Profile, notes: Notes) -> Iterator[tuple[Span, Arguments]]:
    events = sorted(profile.shaped, key=lambda event: event.span.start_us)
    works = [event for event in events if event.name.startswith("gloo:")]
    if not works:
        return
    world = _world_size(profile)
    waiting: defaultdict[tuple[str, int | None], deque[Shaped]] = defaultdict(deque)
    for work in works:
        waiting[work.name, _elements(work, 0)].append(work)
    for call in (event for event in events if event.name.startswith("c10d::")):
        operator = _OPERATORS.get(call.name)
        elements = operator and _elements(call, operator.tensor)
        queue = waiting[operator.work, elements] if operator else deque()
        while queue and queue[0].span.start_us < call.span.start_us:
            queue.popleft()  # of a call that is left out, or was made before profiling began
        if operator is None or not queue:
            notes.leave_out(f"calls of {call.name[:100]!r}")
            continue
        if elements is None:
            raise InputError("Gloo's calls have no sizes: profile with record_shapes=True")
        work = queue.popleft()
        dtype = str(_input(work, "Input type", 0)).removeprefix("c10::")
        fields = {
            "Collective name": operator.kind,
            "In msg nelems": elements,
            "Out msg nelems": elements * (world if operator.kind == "allgather" else 1),
            "dtype": _TYPES.get(dtype, dtype),
            "Group size": world,
            "Rank": _input(call, "Concrete Inputs", operator.peer) or None,
            "In split size": _input(call, "Concrete Inputs", operator.splits) or "",
        }
        yield Span(call.span.start_us, work.span.end_us), Arguments.model_validate(fields)


def compute(profile: Profile) -> list[Span]:
    """The host's operators, without the copies that Gloo's own threads make."""
    callers = {event.thread for event in profile.shaped if event.name.startswith("c10d::")}
    return [span for thread, span in profile.host_work if thread in callers]


def _world_size(profile: Profile) -> int:
    """Gloo's events do not name their group, so there must be no doubt about it."""
    world = profile.distributed.world_size
    if not world:
        raise InputError("has no `distributedInfo`: start the profiler after init_process_group")
    if any(0 < len(group.ranks) < world for group in profile.distributed.pg_config):
        raise InputError(
            "the program has process groups of only some ranks, and Gloo's events do not say "
            "which group made a call. Profile with NCCL, or record the job with SWOT_RECORD"
        )
    return world


def _input(event: Shaped, field: str, position: int | None) -> Any:
    values = event.arguments.get(field)
    known = isinstance(values, list) and position is not None and position < len(values)
    return event.arguments[field][position] if known else None


def _elements(event: Shaped, position: int) -> int | None:
    match _input(event, "Input Dims", position):
        case [list(shape)] | list(shape) if all(isinstance(length, int) for length in shape):
            return int(math.prod(shape[:_MOST_DIMENSIONS]))
    return None
