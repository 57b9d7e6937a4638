"""mpi4py's buffer specifications as the bytes that the executor moves and reduces."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from mpi4py import MPI
from mpi4py.util.dtlib import to_numpy_dtype

from ..shim.memory import Bytes, Reduce

# With the kinds of number that MPI defines each for.
_REDUCTIONS = [
    (MPI.SUM, np.add, "iufc"),
    (MPI.PROD, np.multiply, "iufc"),
    (MPI.MIN, np.minimum, "iuf"),
    (MPI.MAX, np.maximum, "iuf"),
    (MPI.BAND, np.bitwise_and, "iu"),
    (MPI.BOR, np.bitwise_or, "iu"),
    (MPI.BXOR, np.bitwise_xor, "iu"),
    (MPI.LAND, np.logical_and, "iub"),
    (MPI.LOR, np.logical_or, "iub"),
    (MPI.LXOR, np.logical_xor, "iub"),
]


class UnsupportedError(Exception):
    """Left to MPI itself, which either knows the form or says what is wrong with it."""


@dataclass
class Message:
    blocks: list[Bytes]
    dtype: np.dtype[Any]


def message(spec: Any, blocks: int = 1, *, vector: bool = False, written: bool = False) -> Message:
    """Reads `buffer` or `[buffer, counts, displacements, datatype]` with any of the last three."""
    try:
        buffer, *layout = spec if isinstance(spec, list | tuple) else (spec,)
        view = memoryview(buffer)
        is_typed = layout and isinstance(layout[-1], MPI.Datatype | str)
        dtype = _dtype(layout.pop()) if is_typed else np.asarray(view).dtype
        if not view.c_contiguous or (written and view.readonly) or not _is_plain(dtype):
            raise UnsupportedError
        memory = np.frombuffer(view, np.uint8) if view.nbytes else np.empty(0, np.uint8)
        if len(layout) == 1 and isinstance(layout[0], tuple):
            layout = list(layout[0])
        counts, starts = (*layout, None, None)[:2]
        elements = len(memory) // dtype.itemsize
        if len(layout) > 2 or (counts is None and (elements % blocks or starts)):
            raise UnsupportedError
        counts = np.broadcast_to(elements // blocks if counts is None else counts, blocks).tolist()
        if starts is None or not vector:
            starts = accumulate(counts[:-1], initial=int(starts or 0))
        spans = [(int(start), int(start) + n) for start, n in zip(starts, counts, strict=True)]
    except (TypeError, ValueError, BufferError):
        raise UnsupportedError from None
    if len(spans) != blocks or not all(0 <= start <= end <= elements for start, end in spans):
        raise UnsupportedError
    return Message([memory[a * dtype.itemsize : b * dtype.itemsize] for a, b in spans], dtype)


def reduction(operation: MPI.Op, dtype: np.dtype[Any]) -> Reduce:
    function = next(
        (f for op, f, kinds in _REDUCTIONS if op == operation and dtype.kind in kinds), None
    )
    if function is None:
        raise UnsupportedError

    def reduce(target: Bytes, source: Bytes) -> None:
        with np.errstate(all="ignore"):  # padding holds anything
            function(target.view(dtype), source.view(dtype), out=target.view(dtype))

    return reduce


def _dtype(datatype: MPI.Datatype | str) -> np.dtype[Any]:
    if isinstance(datatype, str):
        datatype = MPI.Datatype.fromcode(datatype)
    if not datatype.is_named:
        raise UnsupportedError
    return np.dtype(to_numpy_dtype(datatype))


def _is_plain(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iufcbS" and dtype.isnative and dtype.itemsize > 0
