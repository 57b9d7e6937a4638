"""PyTorch profiler traces: one file for each rank."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator

from ...models.collective import DTYPE_ALIASES, ELEMENT_BYTES
from ...models.errors import InputError
from ...models.fabric import Fabric
from ...models.storage import naming
from . import gloo
from .calls import KINDS, POINT_TO_POINT, Call, Rank
from .imported import Imported, Notes
from .iteration import given_fabric
from .kineto import Arguments, Distributed, Profile, read_profile
from .matching import job_of
from .source import Source
from .timeline import Span, Timeline

MARK = re.compile(r'"traceEvents"|"Collective name"')

_NO_COLLECTIVES = ("wait", "init", "coalesced")
_DTYPES = {name: name for name in ELEMENT_BYTES} | DTYPE_ALIASES | {
    "char": "int8", "byte": "uint8", "bool": "uint8",
    "float8_e4m3fnuz": "float8_e4m3fn", "float8_e5m2fnuz": "float8_e5m2",
    "complexfloat": "complex64", "complexdouble": "complex128",
}  # fmt: skip


def read(sources: Iterable[Source], fabric: Fabric | None, notes: Notes) -> Imported:
    fabric, world = given_fabric(fabric), 0
    ranks: dict[int, Rank] = {}
    for source in sources:
        with naming(source.name):
            profile = read_profile(source.text)
            rank = _rank(profile, notes)
        if ranks.setdefault(rank.number, rank) is not rank:
            notes.leave_out(f"{source.name}, a second trace of rank {rank.number}", 0)
            continue
        groups = {id(call.members): call.members for call in rank.calls}.values()
        last = max([rank.number, *map(max, groups)])
        world = max(world, profile.distributed.world_size, last + 1)
    return job_of(list(ranks.values()), world, fabric, notes)


def _rank(profile: Profile, notes: Notes) -> Rank:
    placed = [*_placed(profile, notes)] or [*gloo.calls(profile, notes)]
    placed.sort(key=lambda entry: entry[0].start_us)
    if not placed:
        raise InputError(
            "no event has a `Collective name`. PyTorch records it for the NCCL backend, "
            "and older releases not at all. With Gloo, profile with record_shapes=True"
        )
    if len(profile.steps) > 1:
        notes.assume(f"the job is all {len(profile.steps)} profiled steps, one after the other")
    timeline = _timeline(profile, [span for span, _ in placed], notes)
    number, calls = profile.distributed.rank, deque[Call]()
    members_of: dict[object, tuple[int, ...]] = {}
    for span, given in placed:
        bare = given.name.lower().replace("_", "")
        kind = next((kind for start, kind in KINDS.items() if bare.startswith(start)), None)
        dtype = _DTYPES.get(given.dtype.lower())
        if kind is None or dtype is None:
            what = given.name if kind is None else f"{given.name} of dtype {given.dtype}"
            notes.leave_out(f"calls of {what[:100]!r}")
            continue
        group = (given.group, given.group_size, given.ranks)
        if group not in members_of:
            members_of[group] = _members(given, profile.distributed, notes)
            if number is None:
                number = members_of[group][0]
                notes.assume(f"a trace with no `distributedInfo` is of rank {number}")
            if number not in members_of[group]:
                raise InputError(f"rank {number} calls {kind} on a group that it is not in")
        members = members_of[group]
        if (peer := _peer(kind, given, members, notes)) is None:
            continue
        element = ELEMENT_BYTES[dtype]
        size = _elements(kind, given) * element
        call = Call(kind, size, dtype, given.group, members, *timeline.window(span), peer)
        if kind == "alltoall":
            call = call._replace(splits=_splits(given, len(members), element, notes))
        calls.append(call)
    return Rank(number or 0, calls, timeline.end)


def _placed(profile: Profile, notes: Notes) -> Iterator[tuple[Span, Arguments]]:
    """Each collective once, with the time for which it ran."""
    kernels = profile.collective_kernels
    kernel_of = {kernel.operation: kernel for kernel in kernels if kernel.operation}
    calls = [call for call in profile.calls if _is_collective(call.arguments)]
    recorded = {call.operation for call in calls if call.operation}
    # Calls made in one batch share a kernel, which is launched after the last of them.
    shared = sorted(
        (profile.launched_us[kernel.launch], kernel.span)
        for kernel in kernels
        if kernel.launch in profile.launched_us
        and kernel.operation not in recorded
        and not _is_collective(kernel.arguments)
    )
    used = set()
    for call in calls:
        batch = bisect_left(shared, call.span.start_us, key=lambda entry: entry[0])
        if call.operation in kernel_of:
            span = kernel_of[call.operation].span
        elif batch < len(shared):
            span = shared[batch][1]
        else:
            span = call.span
            notes.assume("a call whose kernel is not in the trace ran while the host made it")
        used.add(span)
        assert call.arguments
        yield span, call.arguments
    for kernel in kernels:
        if kernel.operation in recorded or kernel.span in used:
            continue
        if kernel.arguments and _is_collective(kernel.arguments):
            yield kernel.span, kernel.arguments
        else:
            notes.leave_out("NCCL kernels with no sizes, as when called before profiling began")


def _is_collective(given: Arguments | None) -> bool:
    return given is not None and given.name not in _NO_COLLECTIVES


def _timeline(profile: Profile, collectives: list[Span], notes: Notes) -> Timeline:
    kernels = profile.compute_kernels + profile.collective_kernels
    # The GPU may still be busy with earlier steps when profiling begins.
    own = [kernel for kernel in kernels if kernel.launch in profile.launched_us] or kernels
    spans = collectives + ([kernel.span for kernel in own] or profile.steps)
    whole = Span(min(span.start_us for span in spans), max(span.end_us for span in spans))
    compute = [kernel.span for kernel in profile.compute_kernels] or gloo.compute(profile)
    if kernels or compute:
        unit = "GPU" if kernels else "CPU"
        notes.assume(
            f"compute is all of the {unit}'s time but its idle waits for a collective to end"
        )
        notes.assume("a result is needed at the point of compute at which the trace had it")
    else:
        notes.assume("with no GPU events, compute is the host's time between calls")
    communicating = collectives + [kernel.span for kernel in profile.collective_kernels]
    return Timeline(whole, compute, communicating)


def _members(given: Arguments, distributed: Distributed, notes: Notes) -> tuple[int, ...]:
    size = given.group_size or len(given.ranks) or distributed.world_size
    if not size:
        raise InputError(f"{given.name[:100]!r} has no `Group size`")
    configured = [group.ranks for group in distributed.pg_config if group.pg_name == given.group]
    for ranks in (given.ranks, *configured):
        if len(ranks) == len(set(ranks)) == size:
            return ranks
    if given.first_rank >= 0 and given.stride > 0:
        first, stride = given.first_rank, given.stride
    elif size == distributed.world_size:
        first, stride = 0, 1
    elif len(given.ranks) > 1 and given.ranks[1] > given.ranks[0]:
        first, stride = given.ranks[0], given.ranks[1] - given.ranks[0]
        notes.assume("a list of ranks that is cut short goes on in equal steps")
    else:
        first, stride = (distributed.rank or 0) // size * size, 1
        notes.assume(f"a group of {size} whose ranks are not recorded is of consecutive ranks")
    return tuple(range(first, first + size * stride, stride))


def _peer(kind: str, given: Arguments, members: tuple[int, ...], notes: Notes) -> int | None:
    if kind not in ("broadcast", "reduce", "gather", "scatter", "send", "recv"):
        return 0
    other_end = {"send": given.destination, "recv": given.source}.get(kind)
    if other_end in members:
        return members.index(other_end)
    if given.peer is not None and 0 <= given.peer < len(members):
        return given.peer
    if kind in POINT_TO_POINT:
        notes.leave_out("sends and receives whose peer is not recorded")
        return None
    notes.assume("a root that is not recorded is its group's first rank")
    return 0


def _elements(kind: str, given: Arguments) -> int:
    if kind in ("allgather", "reduce_scatter", "recv"):
        return max(given.elements_in, given.elements_out)
    return given.elements_out if kind == "scatter" else given.elements_in


def _splits(given: Arguments, members: int, element: int, notes: Notes) -> tuple[int, ...]:
    if len(given.splits) == members:
        # Splits count rows of the tensor.
        row = given.elements_in // max(1, sum(given.splits))
        return tuple(rows * row * element for rows in given.splits)
    if given.splits:
        notes.assume("an alltoall whose list of splits is cut short is even, at its largest buffer")
    return ()
