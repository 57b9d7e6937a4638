"""What a front asks of the shim, whether that runs a plan or records one."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Lock
from typing import Any

from ..protocol import NOT_PLANNED, Family, Report, Shape
from .memory import WHOLE, Bytes, Payload, Reduce


@dataclass(frozen=True)
class Request:
    """A call that a plan could cover. `name` is the caller's word for it, for the report."""

    name: str
    channel: str
    shape: Shape
    dtype: str = "uint8"
    usable: bool = True
    tag: int | None = None
    eager: bool = False
    collective: int | None = None


class Ticket:
    """A call on its way. This plain one is sent to the packet network."""

    size: int = 0
    tag: int | None = None

    def is_granted(
        self, timeout_s: float | None = None, while_waiting: Callable[[], object] | None = None
    ) -> bool:
        """Waits until every rank of the call has made it."""
        return False

    def run(self, payload: Payload, while_waiting: Callable[[], object] | None = None) -> None:
        raise NotImplementedError

    def end(self) -> None:
        """The call has ended, either way."""


class Session:
    def __init__(self, rank: int) -> None:
        self.rank = rank
        self._planned, self._packet, self._counting = 0, Counter[str](), Lock()

    def announce(self, request: Request) -> Ticket:
        """To be called in the program's order. It never blocks."""
        raise NotImplementedError

    def uncovered(self, name: str, cause: str = NOT_PLANNED) -> None:
        """Count a call that takes the packet network. Raises RunError if the run has ended."""
        with self._counting:
            self._packet[f"{name}: {cause}"] += 1

    def bypass(self, channel: str) -> None:
        """The program now matches messages in ways that only the packet network can follow."""

    def guard(self, future: Future[Any]) -> None:
        """Have the future fail if the run does."""

    def close(self) -> None:
        raise NotImplementedError

    def report(self) -> Report:
        with self._counting:
            packet = dict(self._packet)
        return Report(planned_calls=self._planned, packet_calls=sum(packet.values()), packet=packet)


def payload_for(
    family: Family,
    nodes: Sequence[int],
    rank: int,
    inputs: list[Bytes],
    outputs: list[Bytes],
    reduce: Reduce | None,
) -> Payload:
    """Blocks are listed in the order of `nodes`."""
    keys: tuple[Sequence[int], Sequence[int]] = {
        "reduce_scatter": (nodes, [rank]),
        "allgather": ([rank], nodes),
        "alltoall": (nodes, nodes),
        "pair": (nodes[1:], nodes[:1]),
    }.get(family, ([WHOLE], [WHOLE]))
    return Payload(
        dict(zip(keys[0], inputs, strict=False)), dict(zip(keys[1], outputs, strict=False)), reduce
    )


def shape_for(
    family: Family,
    nodes: Sequence[int],
    input_bytes: list[int],
    output_bytes: list[int],
    root: int | None = None,
    element_bytes: int = 1,
) -> Shape:
    """Sizes and `root` go by position in `nodes`. A pair's nodes are its sender and receiver."""
    sides = {
        "reduce_scatter": [input_bytes],
        "allgather": [output_bytes],
        "alltoall": [input_bytes, output_bytes],
    }.get(family)
    order = sorted(range(len(nodes)), key=nodes.__getitem__)
    return Shape(
        family=family,
        members=tuple(nodes if family == "pair" else sorted(nodes)),
        root=None if root is None else nodes[root],
        element_bytes=element_bytes,
        sizes=tuple(
            [own[n] for own in sides for n in order] if sides else input_bytes or output_bytes
        ),
    )
