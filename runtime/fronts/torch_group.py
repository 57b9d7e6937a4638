"""The process group behind the backend "swot". Gloo or NCCL is its packet network."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import AllToAllOptions, PrefixStore

from ..protocol import Family
from ..shim.session import Session
from .torch_calls import Call, Calls
from .torch_work import Work

_DRAIN_S = 2.0


class Group(dist.ProcessGroup):
    def __init__(
        self, session: Session, options: Any, nodes: list[int], on_shutdown: Callable[[], None]
    ) -> None:
        rank, size = options.group_rank, options.group_size
        super().__init__(rank, size)  # type: ignore[call-arg]
        self._session, self._nodes, self._on_shutdown = session, nodes, on_shutdown
        self._channel = str(options.group_id)
        self._calls = Calls(session, self._channel, options.timeout.total_seconds())
        self._packets: Any = dist.ProcessGroup(options.store, rank, size)
        for device, kind, backend in _backends(options.store, rank, size, options.timeout):
            # On this group too, for what torch asks of a backend without going through Python.
            for group in (self, self._packets):
                group._set_default_backend(kind)
                group._register_backend(torch.device(device), kind, backend)

    def getBackendName(self) -> str:
        return "swot"

    def shutdown(self) -> None:
        self.drain()
        self._on_shutdown()
        self._packets.shutdown()

    def drain(self) -> None:
        self._calls.drain(_DRAIN_S)

    def allreduce(self, tensors: Any, opts: Any = None) -> Work:  # type: ignore[override]
        tensors, opts = _listed(tensors), _reducing(opts, dist.AllreduceOptions)
        call = self._call("allreduce", "allreduce", tensors, tensors, tensors, opts)
        return self._start(call, tensors, operation=opts.reduceOp)

    def reduce(self, tensors: list[Tensor], opts: Any) -> Work:  # type: ignore[override]
        outputs = tensors if opts.rootRank == self.rank() else []
        call = self._call("reduce", "reduce", tensors, outputs, tensors, opts)
        return self._start(call, tensors, root=opts.rootRank, operation=opts.reduceOp)

    def broadcast(self, tensors: list[Tensor], opts: Any = None) -> Work:  # type: ignore[override]
        opts = opts or dist.BroadcastOptions()
        inputs = tensors if opts.rootRank == self.rank() else []
        call = self._call("broadcast", "broadcast", inputs, tensors, tensors, opts)
        return self._start(call, tensors, root=opts.rootRank)

    def allgather(self, outputs: Any, inputs: Any, *opts: Any) -> Work:
        call = self._call("allgather", "allgather", inputs, outputs[0], outputs, inputs, *opts)
        return self._start(call, outputs[0])

    def all_gather_single(self, output: Tensor, source: Tensor, *opts: Any) -> Work:
        blocks = self._cut(output)
        call = self._call("_allgather_base", "allgather", [source], blocks, output, source, *opts)
        return self._start(call, [output], name="allgather")

    def reduce_scatter(self, outputs: Any, inputs: Any, opts: Any = None) -> Work:  # type: ignore[override]
        opts = _reducing(opts, dist.ReduceScatterOptions)
        call = self._call(
            "reduce_scatter", "reduce_scatter", inputs[0], outputs, outputs, inputs, opts
        )
        return self._start(call, outputs, operation=opts.reduceOp)

    def reduce_scatter_single(self, output: Tensor, source: Tensor, opts: Any = None) -> Work:
        opts, blocks = _reducing(opts, dist.ReduceScatterOptions), self._cut(source)
        call = self._call(
            "_reduce_scatter_base", "reduce_scatter", blocks, [output], output, source, opts
        )
        return self._start(call, [output], name="reduce_scatter", operation=opts.reduceOp)

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], *opts: Any) -> Work:
        call = self._call("alltoall", "alltoall", inputs, outputs, outputs, inputs, *opts)
        if inputs and inputs[0].is_cpu:
            call.on_packets = partial(_FlatExchange, self._packets, outputs, inputs)
        return self._start(call, outputs)

    def all_to_all_single(
        self, output: Tensor, source: Tensor, received: list[int], sent: list[int], *opts: Any
    ) -> Work:
        blocks = self._split(source, sent), self._split(output, received)
        call = self._call(
            "alltoall_base", "alltoall", *blocks, output, source, received, sent, *opts
        )
        return self._start(call, [output], name="alltoall")

    # The names that earlier releases of torch call.
    _allgather_base = all_gather_single  # type: ignore[assignment]
    _reduce_scatter_base = reduce_scatter_single  # type: ignore[assignment]
    alltoall_base = all_to_all_single  # type: ignore[assignment]

    def send(self, tensors: list[Tensor], peer: int, tag: int = 0) -> Work:
        call = self._call("send", "pair", tensors, [], tensors, peer, tag)
        return self._start(call, tensors, nodes=(self._session.rank, self._nodes[peer]), tag=tag)

    def recv(self, tensors: list[Tensor], peer: int, tag: int = 0) -> Work:
        call = self._call("recv", "pair", [], tensors, tensors, peer, tag)
        nodes = self._nodes[peer], self._session.rank
        return self._start(call, tensors, nodes=nodes, tag=tag, source=peer)

    def recv_anysource(self, tensors: list[Tensor], tag: int = 0) -> Work:
        self._session.bypass(self._channel)
        return self._start(
            self._call("recv_anysource", None, [], [], tensors, tag), tensors, tag=tag
        )

    def _call(
        self,
        method: str,
        family: Family | None,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        *arguments: Any,
    ) -> Call:
        on_packets = partial(getattr(self._packets, method), *arguments)
        is_awaited = not getattr(arguments[-1], "asyncOp", True)
        return Call(
            method, on_packets, (), family, self._nodes, inputs, outputs, is_awaited=is_awaited
        )

    def _start(self, call: Call, results: Sequence[Tensor], **fields: Any) -> Work:
        vars(call).update(fields, results=results)
        _check_blocks(call, self.rank())
        return self._calls.start(call)

    def _cut(self, tensor: Tensor) -> Sequence[Tensor]:
        """Into one equal block for each rank."""
        if tensor.numel() % self.size():
            raise ValueError(f"{tensor.numel()} elements do not divide among {self.size()} ranks")
        if not tensor.is_contiguous():
            return self._split(tensor, [])
        return tensor.detach().view(-1).tensor_split(self.size())

    def _split(self, tensor: Tensor, rows: list[int]) -> Sequence[Tensor]:
        if not rows and len(tensor) % self.size():
            raise ValueError(f"{len(tensor)} rows do not divide among {self.size()} ranks")
        return torch.split(tensor.detach(), rows or [len(tensor) // self.size()] * self.size())


class _FlatExchange:
    """Gloo exchanges lists only of equal tensors, and a plan also covers unequal ones."""

    def __init__(self, packets: Any, outputs: list[Tensor], inputs: list[Tensor]) -> None:
        self._outputs, self._sizes = outputs, [tensor.numel() for tensor in outputs]
        self._flat = outputs[0].new_empty(sum(self._sizes))
        sent = torch.cat([tensor.reshape(-1) for tensor in inputs])
        sizes = [tensor.numel() for tensor in inputs]
        self._work = packets.alltoall_base(self._flat, sent, self._sizes, sizes, AllToAllOptions())

    def wait(self) -> None:
        self._work.wait()
        with torch.inference_mode():
            for output, block in zip(
                self._outputs, torch.split(self._flat, self._sizes), strict=True
            ):
                output.detach().copy_(block.view(output.shape))


def _on_packets(method: str) -> Callable[..., Work]:
    def call(self: Group, *arguments: Any, **named: Any) -> Work:
        on_packets = partial(getattr(self._packets, method), *arguments, **named)
        outputs = _flattened(arguments[:1])
        return self._calls.start(Call(method, on_packets, outputs, inputs=_flattened(arguments)))

    return call


for _method in (
    "barrier", "gather", "scatter", "allreduce_coalesced", "allgather_coalesced",
    "all_gather_single_coalesced", "allgather_into_tensor_coalesced",
    "reduce_scatter_single_coalesced", "reduce_scatter_tensor_coalesced",
):  # fmt: skip
    setattr(Group, _method, _on_packets(_method))


def _backends(store: Any, rank: int, size: int, timeout: timedelta) -> list[tuple[str, Any, Any]]:
    kinds = dist.ProcessGroup.BackendType
    gloo = dist.ProcessGroupGloo(PrefixStore("gloo", store), rank, size, timeout)
    backends: list[tuple[str, Any, Any]] = [("cpu", kinds.GLOO, gloo)]
    if torch.cuda.is_available() and dist.is_nccl_available():
        options = dist.ProcessGroupNCCL.Options()
        options._timeout = timeout
        nccl = dist.ProcessGroupNCCL(PrefixStore("nccl", store), rank, size, options)
        backends.append(("cuda", kinds.NCCL, nccl))
    return backends


def _check_blocks(call: Call, rank: int) -> None:
    """The plan pads what is short, and would hide a mistake that Gloo reports."""
    sides = {
        "allgather": (call.outputs, call.inputs),
        "reduce_scatter": (call.inputs, call.outputs),
        "alltoall": (call.inputs, call.outputs),
    }.get(call.family or "")
    if sides is None:
        return
    blocks, others = sides
    expected = len(call.nodes) if call.family == "alltoall" else 1
    if (len(blocks), len(others)) != (len(call.nodes), expected):
        raise ValueError(
            f"{call.name}: needs one tensor or split for each of {len(call.nodes)} ranks"
        )
    if expected == 1 and blocks[rank].numel() != others[0].numel():
        raise ValueError(
            f"{call.name}: this rank's block has {blocks[rank].numel()} elements "
            f"in one tensor and {others[0].numel()} in the other"
        )


def _listed(tensors: Tensor | list[Tensor]) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else tensors


def _reducing(given: Any, options: Callable[[], Any]) -> Any:
    """The group's own methods also take a bare operation, or nothing."""
    if hasattr(given, "reduceOp"):
        return given
    made = options()
    if given is not None:
        made.reduceOp = given
    return made


def _flattened(values: Any) -> list[Tensor]:
    if isinstance(values, list | tuple):
        return [tensor for value in values for tensor in _flattened(value)]
    return [values] if isinstance(values, Tensor) else []
