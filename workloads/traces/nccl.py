"""NCCL logs, written with NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=INIT,COLL."""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ...models import limits
from ...models.collective import ELEMENT_BYTES
from ...models.errors import InputError
from ...models.fabric import Fabric
from .calls import KINDS, POINT_TO_POINT, Call, Moment, Rank
from .imported import Imported, Notes
from .iteration import given_fabric
from .matching import job_of
from .source import Source

MARK = re.compile(r"[NR]CCL INFO")

_LINE = re.compile(
    r":(\d+):\d+ \[\d+\] [NR]CCL INFO (?=\w{1,40}: opCount|(?:\w{1,40} )?comm \w+ rank)"
    r"(?=([^\n]{0,600}))"  # looks ahead, as another rank's message may follow on the same line
)
_HOST = re.compile(r"[\w.-]*")
_CALL = re.compile(
    r"(\w+): opCount .{0,200}?count (\d{1,15}) datatype (\d{1,2}) op \d+ root (\d{1,9}) "
    r"comm (\w+) \[nranks=(\d{1,9})\]"
)
_INIT = re.compile(r"comm (\w+) rank (\d{1,9}) nranks (\d{1,9}) (.{0,400}?)- Init (START|COMPLETE)")
_DETAIL = re.compile(r"\b(busId|commId|parent|splitCount|color) (\w+)")
_COUNTED_PER_RANK = ("allgather", "reduce_scatter", "alltoall")
_DTYPES = (
    "int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64",
    "bfloat16", "float8_e4m3fn", "float8_e5m2",
)  # fmt: skip


class _Logged(NamedTuple):
    kind: str
    size: int
    dtype: str
    peer: int
    splits: tuple[int, ...] = ()


@dataclass(eq=False)
class _Handle:
    """One rank's end of a communicator. Without its Init line, only its size is known."""

    process: Hashable
    size: int
    position: int | None = None
    gpu: Hashable = None
    communicator: Hashable = None
    calls: list[tuple[int, _Logged]] = field(default_factory=list)


def read(sources: Iterable[Source], fabric: Fabric | None, notes: Notes) -> Imported:
    fabric, handles = given_fabric(fabric), _handles(sources, notes)
    if not any(handle.calls for handle in handles):
        raise InputError(
            "the log holds no collectives; run with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL"
        )
    notes.assume("no compute between calls, as the log holds no times; each waits for the last")
    world = max(handle.size for handle in handles)
    ranks = _all_ranks(handles, notes) or [_one_rank(handles, world, notes)]
    return job_of(ranks, max(world, len(ranks)), fabric, notes)


def _lines(sources: Iterable[Source]) -> Iterator[tuple[str, str, str]]:
    """The host, process and message of each line that may be a call or an Init."""
    lines = []
    for source in sources:
        for match in _LINE.finditer(source.text):
            before = source.text[max(0, match.start() - 100) : match.start()]
            host = _HOST.match(before[::-1])
            message = match[2].partition("CCL INFO")[0]
            lines.append((host[0][::-1] if host else "", match[1], message))
    # The program's own output may run straight into the host's name.
    spellings = defaultdict(set)
    for host_name, pid, _ in lines:
        spellings[pid].add(host_name)
    for host_name, pid, message in lines:
        endings = (host_name[-length:] for length in range(1, len(host_name)))
        yield next((end for end in endings if end in spellings[pid]), host_name), pid, message


def _handles(sources: Iterable[Source], notes: Notes) -> list[_Handle]:
    handles: list[_Handle] = []
    at_address: dict[Hashable, _Handle] = {}  # an address is used again once it is freed
    for order, (host, pid, message) in enumerate(_lines(sources)):
        if init := _INIT.search(message):
            address, position, size = init[1], int(init[2]), int(init[3])
            known = at_address.get((host, pid, address))
            if init[5] == "COMPLETE" and known and not known.calls:
                continue
            details = dict(_DETAIL.findall(init[4]))
            parent = at_address.get((host, pid, details.get("parent")))
            identity: Hashable = details.get("commId")
            if parent and parent.communicator:
                identity = (parent.communicator, details.get("splitCount"), details.get("color"))
            gpu, identity = (host, details.get("busId")), identity and (identity, size)
            handles.append(_Handle((host, pid), _checked(size, position), position, gpu, identity))
            at_address[host, pid, address] = handles[-1]
        elif call := _CALL.match(message):
            name, count, datatype, peer, address, nranks = call.groups()
            size, kind = _checked(int(nranks), int(peer)), KINDS.get(name.lower())
            handle = at_address.get((host, pid, address))
            if handle is None or handle.size != size:
                handles.append(handle := _Handle((host, pid), size))
                at_address[host, pid, address] = handle
            if kind is None or int(datatype) >= len(_DTYPES):
                notes.leave_out(f"lines of {name} with datatype {datatype}")
                continue
            dtype = _DTYPES[int(datatype)]
            elements = int(count) * (size if kind in _COUNTED_PER_RANK else 1)
            logged = _Logged(kind, elements * ELEMENT_BYTES[dtype], dtype, int(peer))
            handle.calls.append((order, logged))
        elif ": opCount" in message:
            notes.leave_out("lines of calls that are cut short or garbled")
    return handles


def _checked(size: int, position: int) -> int:
    if size > limits.NODES:
        raise InputError(f"a communicator of {size} ranks is above the limit of {limits.NODES}")
    if position >= size:
        raise InputError(f"the log names rank {position} of a communicator of {size}")
    return size


def _all_ranks(handles: list[_Handle], notes: Notes) -> list[Rank] | None:
    """Every rank's calls, if the Init lines tell which GPUs share each communicator."""
    gpus_of: dict[Hashable, dict[int | None, Hashable]] = defaultdict(dict)
    for handle in handles:
        holder = gpus_of[handle.communicator].setdefault(handle.position, handle.gpu)
        if handle.communicator and holder != handle.gpu:
            return None
    whole = [h for h in handles if h.communicator and len(gpus_of[h.communicator]) == h.size]
    if sum(len(h.calls) for h in whole) < sum(len(h.calls) for h in handles):
        return None
    widest = max(whole, key=lambda handle: handle.size)
    gpus = [gpus_of[widest.communicator][position] for position in range(widest.size)]
    if others := {handle.gpu for handle in whole} - set(gpus):
        gpus = sorted(others.union(gpus), key=_natural)
        notes.assume("no communicator spans all GPUs, so they are numbered by host and bus")
    number = {gpu: index for index, gpu in enumerate(gpus)}
    members = {
        communicator: tuple(number[gpu_at[position]] for position in range(len(gpu_at)))
        for communicator, gpu_at in ((c, gpus_of[c]) for c in {h.communicator for h in whole})
    }
    if len(number) < len(gpus) or any(len(set(group)) < len(group) for group in members.values()):
        return None
    ends = defaultdict(list)
    for handle in whole:
        ends[number[handle.gpu]].append((handle, members[handle.communicator]))
    return [_rank(rank, own, notes) for rank, own in ends.items()]


def _natural(gpu: Hashable) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(gpu))


def _one_rank(handles: list[_Handle], world: int, notes: Notes) -> Rank:
    """The calls of the first GPU in the log."""
    used = [handle for handle in handles if handle.calls]
    own = [h for h in used if (h.process, h.gpu) == (used[0].process, used[0].gpu)]
    if used[0].gpu is None:  # one process may drive several GPUs, each with a handle of its own
        alike = {(h.size, tuple(call for _, call in h.calls)): h for h in reversed(own)}
        if len(alike) < len(own):
            notes.assume("communicators of a process with the very same calls are ranks of one")
        own = list(alike.values())
    if len(own) < len(used):
        notes.leave_out("other ranks' calls, as the Init lines do not place every rank", 0)
    number = next((handle.position or 0 for handle in own if handle.size == world), 0)
    return _rank(number, [(h, _guess_members(h, number, world, notes)) for h in own], notes)


def _guess_members(handle: _Handle, rank: int, world: int, notes: Notes) -> tuple[int, ...]:
    size = handle.size
    strides = (stride for stride in range(1, world // size + 1) if world % (size * stride) == 0)
    stride = next((s for s in strides if rank // s % size == handle.position), 1)
    first = min(rank - rank // stride % size * stride, world - 1 - (size - 1) * stride)
    if size < world:
        notes.assume(
            f"a communicator of {size} has its ranks {stride} apart; "
            "the logs of all ranks, with NCCL_DEBUG_SUBSYS=INIT,COLL, would tell"
        )
    return tuple(range(first, first + size * stride, stride))


def _rank(number: int, ends: list[tuple[_Handle, tuple[int, ...]]], notes: Notes) -> Rank:
    calls = [
        Call(
            call.kind, call.size, call.dtype, handle.communicator, members,
            Moment(order), Moment(order), call.peer, call.splits,
        )
        for handle, members in ends
        for order, call in _seen_from(members.index(number), handle, notes)
    ]  # fmt: skip
    return Rank(number, deque(sorted(calls, key=lambda call: call.issued)), Moment(0))


def _seen_from(position: int, handle: _Handle, notes: Notes) -> Iterator[tuple[int, _Logged]]:
    """Where the rank's position is a guess, the peer that holds it takes the rank's own instead."""
    calls, own = list(_with_alltoalls(handle, notes)), handle.position
    if own is None:
        peers = {call.peer for _, call in calls if call.kind in POINT_TO_POINT}
        own = next((n for n in (position, *range(handle.size)) if n not in peers), position)
    swapped = {position: own, own: position}
    for order, call in calls:
        moves = call.kind in POINT_TO_POINT and call.peer in swapped
        yield order, call._replace(peer=swapped[call.peer]) if moves else call


def _with_alltoalls(handle: _Handle, notes: Notes) -> Iterator[tuple[int, _Logged]]:
    """PyTorch and nccl-tests run an alltoall as a send to every rank and a receive from each."""
    at, span = 0, 2 * handle.size
    whole = {(kind, peer) for kind in POINT_TO_POINT for peer in range(handle.size)}
    while at < len(handle.calls):
        order, first = handle.calls[at]
        opens = first.kind in POINT_TO_POINT and first.peer == 0
        batch = [call for _, call in handle.calls[at : at + span]] if opens else []
        if {(call.kind, call.peer) for call in batch} == whole:
            notes.assume("a send to every rank with a receive from each is one alltoall")
            sends = sorted((call.peer, call.size) for call in batch if call.kind == "send")
            splits = tuple(size for _, size in sends)
            yield order, _Logged("alltoall", sum(splits), first.dtype, 0, splits)
            at += span
        else:
            yield order, first
            at += 1
