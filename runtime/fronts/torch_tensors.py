"""Tensors as the bytes that the executor moves and reduces."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.distributed import ReduceOp

from ..shim.memory import Bytes, Reduce

_WHOLE_NUMBERS = {torch.uint8, torch.int8, torch.int32, torch.int64, torch.bool}
_FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
_REDUCTIONS: dict[Any, tuple[Callable[..., object], set[torch.dtype]]] = {
    ReduceOp.SUM: (torch.add, _WHOLE_NUMBERS | _FLOATS),
    ReduceOp.AVG: (torch.add, _FLOATS),
    ReduceOp.PRODUCT: (torch.mul, _WHOLE_NUMBERS | _FLOATS),
    ReduceOp.MIN: (torch.minimum, _WHOLE_NUMBERS | _FLOATS),
    ReduceOp.MAX: (torch.maximum, _WHOLE_NUMBERS | _FLOATS),
    ReduceOp.BAND: (torch.bitwise_and, _WHOLE_NUMBERS),
    ReduceOp.BOR: (torch.bitwise_or, _WHOLE_NUMBERS),
    ReduceOp.BXOR: (torch.bitwise_xor, _WHOLE_NUMBERS),
}


@cache
def reduction(operation: ReduceOp.RedOpType, dtype: torch.dtype) -> Reduce | None:
    """None for one that only the packet network's library knows. An average starts as a sum."""
    if operation not in _REDUCTIONS or dtype not in _REDUCTIONS[operation][1]:
        return None
    function = _REDUCTIONS[operation][0]

    def reduce(target: Bytes, source: Bytes) -> None:
        total = torch.frombuffer(target, dtype=dtype)
        function(total, torch.frombuffer(source, dtype=dtype), out=total)

    return reduce


def is_plain(tensor: torch.Tensor) -> bool:
    """Dense, and with memory of its own: a subclass that takes over dispatch may have none."""
    dispatch = type(tensor).__torch_dispatch__
    return tensor.layout == torch.strided and dispatch is torch.Tensor.__torch_dispatch__


def extents(tensors: Sequence[torch.Tensor]) -> list[range]:
    """The addresses from each plain tensor's first byte to its last."""
    found = []
    for tensor in tensors:
        if is_plain(tensor) and tensor.numel():
            last = sum(
                (n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True)
            )
            found.append(range(tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.itemsize))
    return found


class Staging:
    """A tensor that is strided or on a GPU goes through a contiguous copy in host memory."""

    def __init__(self, inputs: Sequence[torch.Tensor], outputs: Sequence[torch.Tensor]) -> None:
        self._outputs = outputs
        self._hosts = {id(tensor): _on_host(tensor) for tensor in inputs}
        for tensor in outputs:
            if id(tensor) not in self._hosts:
                self._hosts[id(tensor)] = _on_host(tensor, filled=False)

    def bytes_of(self, tensors: Sequence[torch.Tensor]) -> list[Bytes]:
        return [_bytes_of(self._hosts[id(tensor)]) for tensor in tensors]

    def write_back(self, divisor: int = 1, size: int | None = None) -> None:
        """`size` is that of a message, which may fill only the start of its tensor."""
        for tensor in self._outputs:
            host = self._hosts[id(tensor)]
            if divisor == 1 and host is tensor:
                continue
            with torch.inference_mode():
                if divisor != 1:
                    host.detach().div_(divisor)
                if host is not tensor:
                    if size is not None and size < host.nbytes:
                        _bytes_of(host)[size:] = _bytes_of(_on_host(tensor))[size:]
                    tensor.detach().copy_(host)


class _Memory:
    """`Tensor.numpy()` would forbid resizing the storage ever after, which FSDP needs."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "shape": (tensor.nbytes,),
            "typestr": "|u1",
            "data": (tensor.data_ptr() or 1, False),
        }


def _bytes_of(host: torch.Tensor) -> Bytes:
    return np.asarray(_Memory(host))


def _on_host(tensor: torch.Tensor, *, filled: bool = True) -> torch.Tensor:
    if tensor.is_cpu and tensor.is_contiguous() and not (tensor.is_conj() or tensor.is_neg()):
        return tensor
    host = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=tensor.is_cuda)
    return host.copy_(tensor.detach()) if filled else host
