"""What each node puts into a call, and what it must get out, worked out without the plan's steps.

Elements are unsigned integers of the call's width, and sums wrap round, so results are exact.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...models.collective import ELEMENT_BYTES
from ...models.job import Job
from ...models.plans import Call
from ..shim.memory import WHOLE, Bytes, Payload


class Contents:
    def __init__(self, job: Job, call: Call, rank: int, iteration: int) -> None:
        self._job, self._call, self._rank = job, call, rank
        self._seed = iteration, call.collective
        self._dtype = np.dtype(f"u{min(ELEMENT_BYTES[call.dtype], 8)}")
        rooms = {name: self._rooms(lengths) for name, lengths in call.blocks.items()}
        sent, received = (rooms.get(name, rooms.get("data", {})) for name in ("input", "output"))
        root, own = call.group[call.root], {rank: sent.get(rank, 0)}
        match call.kind:
            case "allgather":
                sent = own
            case "reduce_scatter":
                received = own
            case "broadcast" if rank != root:
                sent = {}
            case "reduce" if rank != root:
                received = {}
        inputs = {key: self._given(rank, key, size) for key, size in sent.items()}
        if call.kind == "allreduce":
            outputs = inputs
        else:  # not zeros: untouched pages would be paid for within the timed run
            outputs = {key: np.full(size, 0xA5, np.uint8) for key, size in received.items()}
        self.payload = Payload(inputs, outputs, partial(_add, self._dtype))

    def is_right(self) -> bool:
        return all(
            np.array_equal(block, self._due(key, len(block)))
            for key, block in self.payload.outputs.items()
        )

    def _rooms(self, lengths: tuple[int, ...]) -> dict[int, int]:
        if self._call.kind in ("allreduce", "broadcast", "reduce", "custom"):
            return {WHOLE: sum(lengths)}
        return dict(zip(self._call.group, lengths, strict=True))

    def _given(self, node: int, key: int, size: int) -> Bytes:
        if self._call.kind == "custom":
            blocks = enumerate(self._call.blocks["input"])
            return np.concatenate([self._block([node], step, own) for step, own in blocks])
        return self._block([node], key, size)

    def _due(self, key: int, size: int) -> Bytes:
        call = self._call
        match call.kind:
            case "allreduce" | "reduce" | "reduce_scatter":
                return self._block(list(call.group), key, size)
            case "broadcast":
                return self._block([call.group[call.root]], key, size)
            case "allgather":
                return self._block([key], key, size)
            case "custom":
                return np.concatenate([np.empty(0, np.uint8), *self._custom_blocks()])
            case _:
                return self._block([key], self._rank, size)

    def _custom_blocks(self) -> Iterator[Bytes]:
        for index, step in enumerate(self._job.collectives[self._call.collective].steps or ()):
            peers = step.circuit.peer_array(self._job.fabric.nodes)
            for sender in np.flatnonzero(peers == self._rank).tolist():
                yield self._block([sender], index, step.size)

    def _block(self, nodes: list[int], key: int, size: int) -> Bytes:
        """The sum of these nodes' blocks. Each is one random run times the node's odd number."""
        words = np.random.SFC64([*self._seed, key + 1]).random_raw(-(-size // 8))
        elements: NDArray[Any] = words.view(np.uint8)[:size].view(self._dtype)
        odd = np.random.default_rng(self._seed).permutation(128)[nodes] * 2 + 1
        elements *= odd.astype(self._dtype).sum(dtype=self._dtype)
        return elements.view(np.uint8)


def _add(dtype: np.dtype[Any], target: Bytes, source: Bytes) -> None:
    total = target.view(dtype)
    total += source.view(dtype)
