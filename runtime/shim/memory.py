"""Lays a caller's buffers out as the plan's, without copying them where that can be avoided."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from threading import Lock
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...models.plans import Buffer, Call, Range

Bytes: TypeAlias = NDArray[np.uint8]
Reduce: TypeAlias = Callable[[Bytes, Bytes], object]
"""Reduces the second into the first."""

WHOLE = -1
"""The key of a buffer that is not cut into a block for each node."""

_ALIGNMENT = 64


@dataclass
class Payload:
    """What a call reads and writes, by the node that each block is of, for or from.

    An input is never written, unless it is an output too.
    """

    inputs: dict[int, Bytes] = field(default_factory=dict)
    outputs: dict[int, Bytes] = field(default_factory=dict)
    reduce: Reduce | None = None


class Workspaces:
    """Memory kept between calls, since touching fresh pages costs more than a transfer."""

    def __init__(self, calls: Iterable[Call]) -> None:
        # Touched now, so that no call pays for it. The last two work on a copy of their input.
        copied = ("reduce", "reduce_scatter")
        sizes = (
            _aligned(call.scratch_bytes)
            + (sum(map(_aligned, call.blocks["data"])) if call.kind in copied else 0)
            for call in calls
        )
        self._free = [np.full(max(sizes, default=0), 0, np.uint8)]
        self._lock = Lock()

    def take(self, size: int) -> Bytes:
        with self._lock:
            self._free.sort(key=len)
            space = self._free.pop() if self._free else None
        return space if space is not None and len(space) >= size else np.zeros(size, np.uint8)

    def give_back(self, space: Bytes) -> None:
        with self._lock:
            self._free.append(space)


class Layout:
    """Each block stands at its planned offset. What the caller's block lacks is padding."""

    def __init__(self, call: Call, payload: Payload, workspaces: Workspaces) -> None:
        inputs, outputs = payload.inputs, payload.outputs
        if "data" not in call.blocks and _overlap(inputs, outputs):
            inputs = {key: block.copy() for key, block in inputs.items()}
        parts: dict[Buffer, list[Bytes | int]] = {"scratch": [call.scratch_bytes]}
        for name, lengths in call.blocks.items():
            given = inputs if name == "input" else outputs
            blocks = zip(call.group, lengths, strict=True)
            parts[name] = []
            for key, room in [(WHOLE, sum(lengths))] if WHOLE in inputs | outputs else blocks:
                parts[name] += [given[key], room - len(given[key])] if key in given else [room]
        needed = (part for own in parts.values() for part in own if isinstance(part, int))
        self.workspace = workspaces.take(sum(map(_aligned, needed)))
        self._used = 0
        self._segments = {name: list(self._placed(own)) for name, own in parts.items()}
        self._offsets = {
            name: list(accumulate(map(len, own), initial=0)) for name, own in self._segments.items()
        }
        if "data" in call.blocks:
            self._load(call, inputs, outputs)

    def views(self, ranges: Sequence[Range]) -> list[Bytes]:
        views = []
        for name, offset, length in ranges:
            segments, offsets = self._segments[name], self._offsets[name]
            index, end = bisect_right(offsets, offset) - 1, offset + length
            while offset < end:
                views.append(segments[index][offset - offsets[index] : end - offsets[index]])
                index += 1
                offset = offsets[index]
        return views

    def _placed(self, parts: list[Bytes | int]) -> Iterator[Bytes]:
        for part in parts:
            if isinstance(part, int):
                start, self._used = self._used, self._used + _aligned(part)
                part = self.workspace[start : start + part]
            if len(part):
                yield part

    def _load(self, call: Call, inputs: dict[int, Bytes], outputs: dict[int, Bytes]) -> None:
        """Copy inputs into `data`. Outputs come last, since one may lie over another input."""
        starts = dict(zip(call.group, accumulate(call.blocks["data"], initial=0), strict=False))
        for key in sorted(inputs, key=outputs.__contains__):
            block = inputs[key]
            for home in self.views([("data", starts.get(key, 0), len(block))]):
                if home.ctypes.data != block.ctypes.data:
                    home[:] = block


def paired(left: list[Bytes], right: list[Bytes]) -> Iterator[tuple[Bytes, Bytes]]:
    """Two runs of equally many bytes, cut at the same places."""
    others, other = iter(right), right[0][:0] if right else np.empty(0, np.uint8)
    for view in left:
        while len(view):
            other = other if len(other) else next(others)
            length = min(len(view), len(other))
            yield view[:length], other[:length]
            view, other = view[length:], other[length:]


def _overlap(inputs: dict[int, Bytes], outputs: dict[int, Bytes]) -> bool:
    spans = sorted(
        (block.ctypes.data, block.ctypes.data + len(block), side)
        for side, blocks in enumerate((inputs, outputs))
        for block in blocks.values()
        if len(block)
    )
    reach = [0, 0]
    for start, end, side in spans:
        if start < reach[1 - side]:
            return True
        reach[side] = max(reach[side], end)
    return False


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT
