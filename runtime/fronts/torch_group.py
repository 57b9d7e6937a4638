"""The process group behind the backend "swot". Gloo or NCCL is its packet network."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import AllgatherOptions, AllToAllOptions, PrefixStore

from ..protocol import REDUCING, Family
from ..shim.session import Session
from .torch_calls import Call, Calls
from .torch_work import Work

_DRAIN_S = 2.0


class Group(dist.ProcessGroup):
    def __init__(
        self,
        session: Session,
        options: Any,
        nodes: list[int],
        on_shutdown: Callable[["Group"], None],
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
        self._on_shutdown(self)
        self._packets.shutdown()

    def drain(self) -> None:
        self._calls.drain(_DRAIN_S)

    def allreduce(self, tensors: Any, opts: Any = None) -> Work:  # type: ignore[override]
        tensors, opts = _listed(tensors), _reducing(opts, dist.AllreduceOptions)
        on_packets = partial(self._packets.allreduce, tensors, opts)
        return self._collective("allreduce", tensors, tensors, tensors, opts, on_packets)

    def reduce(self, tensors: list[Tensor], opts: Any) -> Work:  # type: ignore[override]
        outputs = tensors if opts.rootRank == self.rank() else []
        on_packets = partial(self._packets.reduce, tensors, opts)
        return self._collective("reduce", tensors, outputs, tensors, opts, on_packets)

    def broadcast(self, tensors: list[Tensor], opts: Any = None) -> Work:  # type: ignore[override]
        opts = opts or dist.BroadcastOptions()
        inputs = tensors if opts.rootRank == self.rank() else []
        on_packets = partial(self._packets.broadcast, tensors, opts)
        return self._collective("broadcast", inputs, tensors, tensors, opts, on_packets)

    def allgather(self, outputs: Any, inputs: Any, opts: Any = None) -> Work:
        opts = opts or AllgatherOptions()
        on_packets = partial(self._packets.allgather, outputs, inputs, opts)
        return self._collective("allgather", inputs, outputs[0], outputs[0], opts, on_packets)

    def all_gather_single(self, output: Tensor, source: Tensor, opts: Any = None) -> Work:
        opts, blocks = opts or AllgatherOptions(), self._cut(output)
        on_packets = partial(self._packets._allgather_base, output, source, opts)
        return self._collective("allgather", [source], blocks, [output], opts, on_packets)

    def reduce_scatter(self, outputs: Any, inputs: Any, opts: Any = None) -> Work:  # type: ignore[override]
        opts = _reducing(opts, dist.ReduceScatterOptions)
        on_packets = partial(self._packets.reduce_scatter, outputs, inputs, opts)
        return self._collective("reduce_scatter", inputs[0], outputs, outputs, opts, on_packets)

    def reduce_scatter_single(self, output: Tensor, source: Tensor, opts: Any = None) -> Work:
        opts, blocks = _reducing(opts, dist.ReduceScatterOptions), self._cut(source)
        on_packets = partial(self._packets._reduce_scatter_base, output, source, opts)
        return self._collective("reduce_scatter", blocks, [output], [output], opts, on_packets)

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        opts = opts or AllToAllOptions()
        on_packets = partial(self._packets.alltoall, outputs, inputs, opts)
        if inputs and inputs[0].is_cpu:
            on_packets = partial(_FlatExchange, self._packets, outputs, inputs)
        return self._collective("alltoall", inputs, outputs, outputs, opts, on_packets)

    def all_to_all_single(
        self, output: Tensor, source: Tensor, received: list[int], sent: list[int], opts: Any = None
    ) -> Work:
        opts = opts or AllToAllOptions()
        blocks = self._split(source, sent), self._split(output, received)
        on_packets = partial(self._packets.alltoall_base, output, source, received, sent, opts)
        return self._collective("alltoall", *blocks, [output], opts, on_packets)

    # Functional collectives, and so DTensor, make these calls with a single tensor.
    def all_gather_single_coalesced(self, outputs: Any, inputs: Any, *opts: Any) -> Work:
        if len(outputs) == len(inputs) == 1:
            return self.all_gather_single(outputs[0], inputs[0], *opts)
        return _on_packets("allgather_into_tensor_coalesced")(self, outputs, inputs, *opts)

    def reduce_scatter_single_coalesced(self, outputs: Any, inputs: Any, *opts: Any) -> Work:
        if len(outputs) == len(inputs) == 1:
            return self.reduce_scatter_single(outputs[0], inputs[0], *opts)
        return _on_packets("reduce_scatter_tensor_coalesced")(self, outputs, inputs, *opts)

    # The names that earlier releases of torch call.
    _allgather_base = all_gather_single  # type: ignore[assignment]
    _reduce_scatter_base = reduce_scatter_single  # type: ignore[assignment]
    alltoall_base = all_to_all_single  # type: ignore[assignment]
    allgather_into_tensor_coalesced = all_gather_single_coalesced  # type: ignore[assignment]
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced  # type: ignore[assignment]

    def send(self, tensors: list[Tensor], peer: int, tag: int = 0) -> Work:
        on_packets = partial(self._packets.send, tensors, peer, tag)
        nodes = self._session.rank, self._nodes[peer]
        return self._calls.start(Call("send", on_packets, tensors, "pair", nodes, tensors, tag=tag))

    def recv(self, tensors: list[Tensor], peer: int, tag: int = 0) -> Work:
        on_packets = partial(self._packets.recv, tensors, peer, tag)
        nodes = self._nodes[peer], self._session.rank
        return self._calls.start(
            Call("recv", on_packets, tensors, "pair", nodes, outputs=tensors, tag=tag, source=peer)
        )

    def recv_anysource(self, tensors: list[Tensor], tag: int = 0) -> Work:
        self._session.bypass(self._channel)
        on_packets = partial(self._packets.recv_anysource, tensors, tag)
        return self._calls.start(Call("recv_anysource", on_packets, tensors, tag=tag))

    def _collective(
        self,
        family: Family,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        results: Sequence[Tensor],
        opts: Any,
        on_packets: Callable[[], Any],
    ) -> Work:
        call = Call(family, on_packets, results, family, self._nodes, inputs, outputs)
        call.root = opts.rootRank if family in ("broadcast", "reduce") else None
        call.operation = opts.reduceOp.op if family in REDUCING else None
        call.is_awaited = not getattr(opts, "asyncOp", True)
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


for _method in ("barrier", "gather", "scatter", "allreduce_coalesced", "allgather_coalesced"):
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
