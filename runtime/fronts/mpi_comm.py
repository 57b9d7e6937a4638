"""The communicator. The MPI library under it is its packet network."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
from mpi4py import MPI

from ..protocol import REDUCING, Family
from ..shim.memory import Bytes, Payload
from ..shim.session import Request, Session, Ticket, payload_for, shape_for
from .mpi_buffers import Message, UnsupportedError, message, reduction


class _Blocks(NamedTuple):
    inputs: list[Bytes]
    outputs: list[Bytes]
    dtype: np.dtype[Any]


class _Announced(NamedTuple):
    ticket: Ticket
    payload: Payload


class Comm(MPI.Intracomm):
    session: Session
    _packets: MPI.Intracomm
    _channel: str
    _children: Iterator[int]
    _nodes: list[int]

    @classmethod
    def over(cls, packets: MPI.Intracomm, session: Session, channel: str) -> Self:
        self = cls(packets)
        self.session, self._packets, self._channel = session, packets, channel
        self._children = count()
        own, everyone = packets.Get_group(), MPI.COMM_WORLD.Get_group()
        self._nodes = own.Translate_ranks(range(own.size), everyone)
        own.Free()
        everyone.Free()
        return self

    def Allreduce(self, sendbuf: Any, recvbuf: Any, op: MPI.Op = MPI.SUM) -> None:
        def blocks() -> _Blocks:
            return _both(sendbuf, message(recvbuf, written=True))

        self._collect("Allreduce", "allreduce", blocks, (sendbuf, recvbuf, op), op)

    def Reduce(self, sendbuf: Any, recvbuf: Any, op: MPI.Op = MPI.SUM, root: int = 0) -> None:
        def blocks() -> _Blocks:
            if root == self.rank:
                return _both(sendbuf, message(recvbuf, written=True))
            sent = message(sendbuf)
            return _Blocks(sent.blocks, [], sent.dtype)

        self._collect("Reduce", "reduce", blocks, (sendbuf, recvbuf, op, root), op, root)

    def Bcast(self, buf: Any, root: int = 0) -> None:
        def blocks() -> _Blocks:
            own = message(buf, written=root != self.rank)
            return _Blocks(own.blocks if root == self.rank else [], own.blocks, own.dtype)

        self._collect("Bcast", "broadcast", blocks, (buf, root), root=root)

    def Allgather(self, sendbuf: Any, recvbuf: Any) -> None:
        blocks = partial(self._gathered, sendbuf, recvbuf, vector=False)
        self._collect("Allgather", "allgather", blocks, (sendbuf, recvbuf))

    def Allgatherv(self, sendbuf: Any, recvbuf: Any) -> None:
        blocks = partial(self._gathered, sendbuf, recvbuf, vector=True)
        self._collect("Allgatherv", "allgather", blocks, (sendbuf, recvbuf))

    def Reduce_scatter_block(self, sendbuf: Any, recvbuf: Any, op: MPI.Op = MPI.SUM) -> None:
        def blocks() -> _Blocks:
            return self._scattered(message(_sent(sendbuf, recvbuf), self.size), recvbuf)

        self._collect("Reduce_scatter_block", "reduce_scatter", blocks, (sendbuf, recvbuf, op), op)

    def Reduce_scatter(
        self,
        sendbuf: Any,
        recvbuf: Any,
        recvcounts: Sequence[int] | None = None,
        op: MPI.Op = MPI.SUM,
    ) -> None:
        def blocks() -> _Blocks:
            whole = message(_sent(sendbuf, recvbuf))  # here, a count is that of all blocks
            counts = None if recvcounts is None else list(recvcounts)
            sent = message([whole.blocks[0].view(whole.dtype), counts], self.size)
            return self._scattered(sent, recvbuf)

        arguments = sendbuf, recvbuf, recvcounts, op
        self._collect("Reduce_scatter", "reduce_scatter", blocks, arguments, op)

    def Alltoall(self, sendbuf: Any, recvbuf: Any) -> None:
        blocks = partial(self._exchanged, sendbuf, recvbuf, vector=False)
        self._collect("Alltoall", "alltoall", blocks, (sendbuf, recvbuf))

    def Alltoallv(self, sendbuf: Any, recvbuf: Any) -> None:
        blocks = partial(self._exchanged, sendbuf, recvbuf, vector=True)
        self._collect("Alltoallv", "alltoall", blocks, (sendbuf, recvbuf))

    def Send(self, buf: Any, dest: int, tag: int = 0) -> None:
        self._sending(buf, dest, tag, eager=True)()

    def Recv(
        self, buf: Any, source: int = MPI.ANY_SOURCE, tag: int = MPI.ANY_TAG, status: Any = None
    ) -> None:
        self._receiving(buf, source, tag, status)()

    def Sendrecv(
        self,
        sendbuf: Any,
        dest: int,
        sendtag: int = 0,
        recvbuf: Any = None,
        source: int = MPI.ANY_SOURCE,
        recvtag: int = MPI.ANY_TAG,
        status: Any = None,
    ) -> None:
        if MPI.Query_thread() < MPI.THREAD_MULTIPLE:
            arguments = sendbuf, dest, sendtag, recvbuf, source, recvtag, status
            _on_packets("Sendrecv", bypasses=True)(self, *arguments)
            return
        receive = self._receiving(recvbuf, source, recvtag, status)
        with ThreadPoolExecutor(1) as helper:
            sent = helper.submit(self._sending(sendbuf, dest, sendtag, eager=False))
            receive()
            sent.result()

    def Idup(self, info: MPI.Info | None = None) -> Any:
        """Gives a plain communicator, which cannot be looked into until the request ends."""
        return self._packets.Idup(info)

    def _gathered(self, sendbuf: Any, recvbuf: Any, *, vector: bool) -> _Blocks:
        whole = message(recvbuf, self.size, vector=vector, written=True)
        own = Message([whole.blocks[self.rank]], whole.dtype)
        return _Blocks(_both(sendbuf, own).inputs, whole.blocks, whole.dtype)

    def _scattered(self, sent: Message, recvbuf: Any) -> _Blocks:
        received, size = message(recvbuf, written=True), len(sent.blocks[self.rank])
        if len(received.blocks[0]) < size or received.dtype != sent.dtype:
            raise UnsupportedError
        return _Blocks(sent.blocks, [received.blocks[0][:size]], sent.dtype)

    def _exchanged(self, sendbuf: Any, recvbuf: Any, *, vector: bool) -> _Blocks:
        received = message(recvbuf, self.size, vector=vector, written=True)
        sent = message(_sent(sendbuf, recvbuf), self.size, vector=vector)
        return _Blocks(sent.blocks, received.blocks, received.dtype)

    def _sending(self, buf: Any, dest: int, tag: int, *, eager: bool) -> Callable[[], object]:
        def blocks() -> _Blocks:
            own = message(buf)
            return _Blocks(own.blocks, [], own.dtype)

        on_packets = partial(self._packets.Send, buf, dest, tag)
        if not 0 <= dest < self.size:
            return on_packets
        nodes = self.session.rank, self._nodes[dest]
        call = self._announce("Send", "pair", nodes, blocks, tag=tag, eager=eager)
        return partial(self._finish, call, on_packets)

    def _receiving(self, buf: Any, source: int, tag: int, status: Any) -> Callable[[], object]:
        def blocks() -> _Blocks:
            own = message(buf, written=True)
            return _Blocks([], own.blocks, own.dtype)

        def receive() -> None:
            if call.ticket.is_granted(None, self._keep_moving):
                outputs = call.payload.outputs
                outputs[nodes[0]] = outputs[nodes[0]][: call.ticket.size]
                if status is not None:
                    status.source, status.tag = source, call.ticket.tag
                    status.Set_elements(MPI.BYTE, call.ticket.size)
            self._finish(call, on_packets)

        on_packets = partial(self._packets.Recv, buf, source, tag, status)
        if source == MPI.ANY_SOURCE:
            self.session.bypass(self._channel)
            self.session.uncovered("Recv", "from any source")
        if not 0 <= source < self.size:
            return on_packets
        nodes = self._nodes[source], self.session.rank
        call = self._announce(
            "Recv", "pair", nodes, blocks, tag=None if tag == MPI.ANY_TAG else tag
        )
        return receive

    def _collect(
        self,
        name: str,
        family: Family,
        blocks: Callable[[], _Blocks],
        arguments: tuple[Any, ...],
        op: MPI.Op = MPI.OP_NULL,
        root: int | None = None,
    ) -> None:
        on_packets = partial(getattr(self._packets, name), *arguments)
        if root is None or 0 <= root < self.size:
            self._finish(self._announce(name, family, self._nodes, blocks, op, root), on_packets)
        else:
            on_packets()

    def _announce(
        self,
        name: str,
        family: Family,
        nodes: Sequence[int],
        blocks: Callable[[], _Blocks],
        op: MPI.Op = MPI.OP_NULL,
        root: int | None = None,
        *,
        tag: int | None = None,
        eager: bool = False,
    ) -> _Announced:
        """Even a call that this rank cannot put on the plan: the others' buffers may be plain."""
        payload, usable, dtype = Payload(), True, np.dtype[Any](np.uint8)
        sizes = [[0] * len(nodes)] * 2 if family != "pair" else [[0], []]
        try:
            inputs, outputs, dtype = blocks()
            reduce = reduction(op, dtype) if family in REDUCING else None
            payload = payload_for(family, nodes, self.session.rank, inputs, outputs, reduce)
            sizes = [list(map(len, inputs)), list(map(len, outputs))]
        except UnsupportedError:
            usable = False
        shape = shape_for(family, nodes, sizes[0], sizes[1], root, dtype.itemsize)
        request = Request(name, self._channel, shape, dtype.name, usable, tag, eager)
        return _Announced(self.session.announce(request), payload)

    def _finish(self, call: _Announced, on_packets: Callable[[], object]) -> None:
        if call.ticket.is_granted(None, self._keep_moving):
            call.ticket.run(call.payload, self._keep_moving)
        else:
            on_packets()
        call.ticket.end()

    def _keep_moving(self) -> None:
        """MPI moves this rank's nonblocking messages only inside its calls, and a peer may wait."""
        self._packets.Iprobe()


def _is_in_place(spec: Any) -> bool:
    return spec is MPI.IN_PLACE or spec is None


def _sent(sendbuf: Any, recvbuf: Any) -> Any:
    return recvbuf if _is_in_place(sendbuf) else sendbuf


def _both(sendbuf: Any, received: Message) -> _Blocks:
    sent = received if _is_in_place(sendbuf) else message(sendbuf)
    if len(sent.blocks[0]) != len(received.blocks[0]) or sent.dtype != received.dtype:
        raise UnsupportedError
    return _Blocks(sent.blocks, received.blocks, received.dtype)


def _on_packets(name: str, *, bypasses: bool) -> Callable[..., Any]:
    def call(self: Comm, *arguments: Any, **named: Any) -> Any:
        if bypasses:
            self.session.bypass(self._channel)
        self.session.uncovered(name)
        return getattr(self._packets, name)(*arguments, **named)

    return call


def _deriving(name: str) -> Callable[..., Any]:
    def call(self: Comm, *arguments: Any, **named: Any) -> Any:
        made = getattr(self._packets, name)(*arguments, **named)
        channel = f"{self._channel}/{next(self._children)}"
        return made if made == MPI.COMM_NULL else Comm.over(made, self.session, channel)

    return call


_COLLECTIVES = ("barrier", "bcast", "gather", "scatter", "reduce", "alltoall", "scan")
for _name in dir(MPI.Intracomm):
    if _name in vars(Comm) or _name.startswith("_"):
        continue
    if _name in ("Dup", "Dup_with_info", "Clone", "Split", "Split_type", "Create"):
        setattr(Comm, _name, _deriving(_name))
    elif any(word in _name.lower() for word in ("send", "recv", "probe")):
        setattr(Comm, _name, _on_packets(_name, bypasses=True))
    elif any(word in _name.lower() for word in _COLLECTIVES):
        setattr(Comm, _name, _on_packets(_name, bypasses=False))
