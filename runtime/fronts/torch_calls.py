"""Sees each torch.distributed call through, on the plan or on the packet network."""

import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from threading import Event, Thread
from typing import Any

import torch
import torch.distributed as dist

from ..protocol import REDUCING, Family
from ..shim.memory import Payload
from ..shim.session import Request, Session, Ticket, keyed, shape_for
from .torch_tensors import Staging, reduction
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


class Calls:
    """Each call gets a thread, so that none waits for another unless its library must."""

    def __init__(self, session: Session, channel: str, timeout_s: float) -> None:
        self._session, self._channel, self._timeout_s = session, channel, timeout_s
        self._issued: dict[Hashable, Event] = {}
        self._threads: list[Thread] = []

    def start(self, call: Call) -> Work:
        ticket, work = self._announce(call), Work(list(call.results), call.source)
        self._session.guard(work.outcome)
        # The packet network needs collectives in order, and the messages of one pair and tag.
        stream = (tuple(call.nodes), call.tag) if call.tag is not None else None
        self._issued = {key: event for key, event in self._issued.items() if not event.is_set()}
        earlier, self._issued[stream] = self._issued.get(stream), Event()
        gpu = next((t.device for t in (*call.inputs, *call.results) if t.is_cuda), None)
        produced = gpu and torch.cuda.current_stream(gpu).record_event()
        arguments = call, ticket, work, earlier, self._issued[stream], gpu, produced
        thread = Thread(target=self._see_through, args=arguments, name="swot-call", daemon=True)
        self._threads = [*filter(Thread.is_alive, self._threads), thread]
        thread.start()
        return work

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
        dtype, is_dense = tensors[0].dtype, all(t.layout == torch.strided for t in tensors)
        usable = is_dense and all(tensor.dtype == dtype for tensor in tensors)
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
        self,
        call: Call,
        ticket: Ticket,
        work: Work,
        earlier: Event | None,
        issued: Event,
        gpu: torch.device | None,
        produced: Any,
    ) -> None:
        try:
            try:
                if gpu:
                    torch.cuda.set_device(gpu)
                    produced.synchronize()
                is_granted = ticket.is_granted(self._timeout_s)
                if earlier:
                    earlier.wait()
                with (
                    torch.inference_mode(any(t.is_inference() for t in call.results)),
                    torch.no_grad(),
                ):
                    native = None if is_granted else call.on_packets()
            finally:
                issued.set()
            if is_granted:
                self._run(call, ticket)
            elif native is not None:
                native.wait()
                if call.name == "recv_anysource":
                    work.source = native._source_rank()
            if gpu:
                torch.cuda.current_stream(gpu).synchronize()
            ticket.end()
            work.outcome.set_result(None)
        except Exception as fault:
            with suppress(InvalidStateError):  # the run's own failure came first
                work.outcome.set_exception(fault)

    def _run(self, call: Call, ticket: Ticket) -> None:
        assert call.family
        staging = Staging(call.inputs, call.outputs)
        blocks = staging.bytes_of(call.inputs), staging.bytes_of(call.outputs)
        if call.family == "pair":
            blocks = blocks[0], [block[: ticket.size] for block in blocks[1]]
        payload = Payload(*keyed(call.family, call.nodes, self._session.rank, *blocks))
        if call.family in REDUCING:
            payload.reduce = reduction(call.operation, call.inputs[0].dtype)
        ticket.run(payload)
        is_average = call.family in REDUCING and call.operation == dist.ReduceOp.AVG
        staging.write_back(len(call.nodes) if is_average else 1, ticket.size or None)
