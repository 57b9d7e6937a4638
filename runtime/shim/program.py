"""A shim plan as the slots that the controller grants."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from ...models.collective import ELEMENT_BYTES
from ...models.errors import InputError
from ...models.plans import Call, Operation, ShimPlan, Transfer
from ..protocol import Family, Place, Shape, SlotPart


class Program:
    """This rank's operations for one slot, and who waits for each."""

    def __init__(self, key: str, call: Call, shape: Shape, operations: Sequence[Operation]) -> None:
        self.key, self.call, self.shape, self.operations = key, call, shape, operations
        self.followers: list[list[int]] = [[] for _ in operations]
        for index, operation in enumerate(operations):
            for earlier in operation.after:
                self.followers[earlier].append(index)
        # A transfer with nothing in it only passes on its turn.
        self.transfers = {
            index: operation
            for index, operation in enumerate(operations)
            if isinstance(operation, Transfer) and operation.ranges
        }

    def part(self) -> SlotPart:
        places = tuple(
            Place(own.switch, own.setting, own.piece, own.type == "receive")
            for own in self.transfers.values()
        )
        return SlotPart(
            key=self.key, collective=self.call.collective, shape=self.shape, places=places
        )


def programs(plan: ShimPlan, *, whole_calls: bool) -> Iterator[Program]:
    """A script sends and receives pair by pair, and has no call for custom steps."""
    for call in plan.calls:
        if not call.group or (call.kind == "custom" and not whole_calls):
            continue
        _check(call, plan.rank)
        if call.kind == "sendrecv" and not whole_calls:
            yield from _direct_pairs(call, plan.rank)
        else:
            key = f"{call.collective}:{min(call.group)}"
            yield Program(key, call, shape_of(call), call.operations)


def shape_of(call: Call) -> Shape:
    assert call.kind != "compute"
    family: Family = "alltoall" if call.kind == "alltoallv" else call.kind
    if family in ("allreduce", "broadcast", "reduce", "custom"):
        sizes = [sum(lengths) for _, lengths in sorted(call.blocks.items())]
    else:
        sizes = [
            length
            for _, lengths in sorted(call.blocks.items())
            for _, length in sorted(zip(call.group, lengths, strict=True))
        ]
    return Shape(
        family=family,
        members=tuple(sorted(call.group)),
        root=call.group[call.root] if family in ("broadcast", "reduce") else None,
        element_bytes=ELEMENT_BYTES[call.dtype],
        sizes=tuple(sizes),
    )


def _check(call: Call, rank: int) -> None:
    """A plan file may have been edited, and its digest speaks only of the schedule."""
    field = f"plan: calls[{call.collective}]"
    if rank not in call.group or call.root >= len(call.group) or call.kind == "compute":
        raise InputError(f"{field}: its `group` does not go with its rank, `root` and `kind`")
    sizes = {name: sum(own) for name, own in call.blocks.items()} | {"scratch": call.scratch_bytes}
    for index, own in enumerate(call.operations):
        if max(own.after, default=-1) >= index:
            raise InputError(f"{field}.operations[{index}].after: names no earlier operation")
        ranges = own.ranges if isinstance(own, Transfer) else own.ranges + own.sources
        if any(offset + length > sizes.get(name, 0) for name, offset, length in ranges):
            raise InputError(f"{field}.operations[{index}]: reaches beyond its buffer")


def _direct_pairs(call: Call, rank: int) -> Iterator[Program]:
    """A message that is relayed needs ranks that make no call for it, and gets no slot."""
    transfers: dict[tuple[str, int], list[Transfer]] = {}
    for own in call.operations:
        if isinstance(own, Transfer) and own.ranges:
            transfers.setdefault((own.type, own.peer), []).append(own)
    for name, lengths in call.blocks.items():
        direction = "send" if name == "input" else "receive"
        starts = accumulate(lengths, initial=0)
        for peer, start, size in zip(call.group, starts, lengths, strict=False):
            direct = transfers.get((direction, peer), [])
            ranges = [own for transfer in direct for own in transfer.ranges]
            inside = all(own[0] == name and start <= own[1] < start + size for own in ranges)
            if size and inside and sum(length for _, _, length in ranges) == size:
                members = (rank, peer) if direction == "send" else (peer, rank)
                yield Program(
                    f"{call.collective}:{members[0]}>{members[1]}",
                    call,
                    Shape(family="pair", members=members, sizes=(size,)),
                    [transfer.model_copy(update={"after": ()}) for transfer in direct],
                )
