"""Sees each torch.distributed call through, on the plan or on the packet network."""

import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, product
from threading import Event, Lock, Thread
from typing import Any

import torch
import torch.distributed as dist

from ..protocol import REDUCING, Family
from ..shim.session import Request, Session, Ticket, payload_for, shape_for
from .torch_tensors import Staging, extents, is_plain, reduction
from .torch_work import Work


@dataclass
class Call:
    """`inputs` and `outputs` are blocks in the order of `nodes`; `results` are the caller's own."""

    name: str
    on_packets: Callable[[], Any]
    results: Sequence[torch.Tensor] = ()
    family: Family | None = None
    nodes: Sequence[int] = ()
    inputs: Sequence[torch.Tensor] = ()
    outputs: Sequence[torch.Tensor] = ()
    root: int | None = None
    operation: Any = None
    tag: int | None = None
    source: int | None = None
    is_awaited: bool = False


@dataclass(eq=False)
class _Flight:
    """A call under way. `issued` is set once the packet network has it, or never will."""

    call: Call
    ticket: Ticket
    work: Work
    issued: Event = field(default_factory=Event)

    @property
    def stream(self) -> Hashable:
        """The packet network needs collectives in order, and the messages of one pair and tag."""
        return None if self.call.tag is None else (tuple(self.call.nodes), self.call.tag)

    @cached_property
    def spans(self) -> tuple[list[range], list[range]]:
        """The memory that it reads, and that it writes."""
        return extents(self.call.inputs), extents(self.call.results)

    def needs(self, earlier: "_Flight") -> bool:
        """On NCCL, a collective may be given what an unfinished one reads or writes."""
        if self.stream or earlier.stream:
            return False
        if self.call.name == "barrier":  # Gloo's and NCCL's end after all earlier collectives
            return True
        (reads, writes), (read, written) = self.spans, earlier.spans
        pairs = chain(product(reads + writes, written), product(writes, read))
        return any(max(a.start, b.start) < min(a.stop, b.stop) for a, b in pairs)


class Calls:
    """Each call that may outlast its caller's wait gets a thread, and so holds up no other."""

    def __init__(self, session: Session, channel: str, timeout_s: float) -> None:
        self._session, self._channel, self._timeout_s = session, channel, timeout_s
        self._flights: dict[Future[None], _Flight] = {}
        self._threads: list[Thread] = []
        # A thread of Gloo's that drops a tensor while Python exits aborts the process. It drops
        # none as long as its work is held here: one for each of its two threads.
        self._last_on_gloo: deque[object] = deque(maxlen=2)
        self._lock = Lock()  # callbacks of futures make calls too

    def start(self, call: Call) -> Work:
        with self._lock:
            flight = _Flight(call, self._announce(call), Work(list(call.results), call.source))
            earlier = [other for other in self._flights.values() if other.stream == flight.stream]
            self._flights[flight.work.outcome] = flight
        # A callback that held the flight would make a cycle, which keeps the caller's tensors.
        flight.work.outcome.add_done_callback(self._land)
        self._session.guard(flight.work.outcome)
        gpu = next((t.device for t in (*call.inputs, *call.results) if t.is_cuda), None)
        produced = gpu and torch.cuda.current_stream(gpu).record_event()
        see_through = partial(self._see_through, flight, earlier, gpu, produced)
        # Gloo's waits do not end when the run does, so they never take the caller's thread.
        if call.is_awaited and not gpu and flight.ticket.is_granted(self._timeout_s):
            see_through()
        else:
            thread = Thread(target=see_through, name="swot-call", daemon=True)
            thread.start()
            with self._lock:
                self._threads = [*filter(Thread.is_alive, self._threads), thread]
        return flight.work

    def drain(self, timeout_s: float) -> None:
        """A thread that is inside torch when the interpreter ends would abort the process."""
        deadline = time.monotonic() + timeout_s
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _announce(self, call: Call) -> Ticket:
        if call.family is None:
            self._session.uncovered(call.name)
            return Ticket()
        tensors = [*call.inputs, *call.outputs]
        dtype = tensors[0].dtype
        usable = all(is_plain(tensor) and tensor.dtype == dtype for tensor in tensors)
        if call.family not in ("allgather", "alltoall"):  # Gloo takes several tensors from a rank
            usable = usable and len(call.results) == 1
        if call.family in REDUCING:
            usable = usable and reduction(call.operation, dtype) is not None
        sizes = ([t.numel() * dtype.itemsize for t in own] for own in (call.inputs, call.outputs))
        shape = shape_for(
            call.family, call.nodes, next(sizes), next(sizes), call.root, dtype.itemsize
        )
        name = str(dtype).removeprefix("torch.")
        return self._session.announce(
            Request(call.name, self._channel, shape, name, usable, call.tag)
        )

    def _see_through(
        self, flight: _Flight, earlier: list[_Flight], gpu: torch.device | None, produced: Any
    ) -> None:
        call, work = flight.call, flight.work
        try:
            if gpu:
                torch.cuda.set_device(gpu)
                produced.synchronize()
            is_granted = flight.ticket.is_granted(self._timeout_s)
            while earlier:
                other = earlier.pop()
                other.issued.wait()
                if flight.needs(other):
                    other.work.wait()
            if is_granted:
                flight.issued.set()
                self._run(call, flight.ticket)
            else:
                is_frozen = any(tensor.is_inference() for tensor in call.results)
                with torch.inference_mode(is_frozen), torch.no_grad():
                    native = call.on_packets()
                flight.issued.set()
                if not gpu and not flight.stream:
                    self._last_on_gloo.append(native)
                if native is not None:
                    native.wait()
                if call.name == "recv_anysource":
                    work.source = native._source_rank()
            if gpu:
                torch.cuda.current_stream(gpu).synchronize()
            flight.ticket.end()
            work.outcome.set_result(None)
        except Exception as fault:
            with suppress(InvalidStateError):  # the run's own failure came first
                work.outcome.set_exception(fault)

    def _land(self, outcome: Future[None]) -> None:
        with self._lock:
            self._flights.pop(outcome).issued.set()

    def _run(self, call: Call, ticket: Ticket) -> None:
        assert call.family
        staging = Staging(call.inputs, call.outputs)
        blocks = staging.bytes_of(call.inputs), staging.bytes_of(call.outputs)
        if call.family == "pair":
            blocks = blocks[0], [block[: ticket.size] for block in blocks[1]]
        reduce = (
            reduction(call.operation, call.inputs[0].dtype) if call.family in REDUCING else None
        )
        ticket.run(payload_for(call.family, call.nodes, self._session.rank, *blocks, reduce))
        is_average = call.family in REDUCING and call.operation == dist.ReduceOp.AVG
        size = ticket.size if call.family == "pair" else None
        staging.write_back(len(call.nodes) if is_average else 1, size)
