"""One setting of a switch: whom each node sends to."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from . import limits
from .base import WHOLE, Count, Input, Ints, Many

IDLE = -1


class Circuit(Input):
    """Either every node's peer, or a shift of the digit `node // stride % radix`."""

    peers: Many[Annotated[int, Field(ge=0, lt=limits.NODES, strict=True)] | None] | None = None
    shift: Annotated[int, Field(gt=-(2**31), lt=2**31), WHOLE] | None = None
    stride: Count | None = None
    radix: Count | None = None

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if (self.peers is None) == (self.shift is None):
            raise ValueError("a circuit has either `peers` or `shift`")
        if self.peers is not None and (self.stride or self.radix):
            raise ValueError("`stride` and `radix` go with `shift`, not with `peers`")
        return self

    @model_serializer(mode="wrap")
    def _without_nulls(self, handler: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]  # noqa: ANN202
        # Unannotated, so that pydantic keeps the fields' own JSON Schema.
        return {key: value for key, value in handler(self).items() if value is not None}

    @classmethod
    def of(cls, peers: Ints) -> "Circuit":
        return cls.model_construct(peers=tuple(None if p == IDLE else p for p in peers.tolist()))

    def peer_array(self, nodes: int) -> Ints:
        """Each node's peer, or IDLE. Raises ValueError if that is no circuit on these nodes."""
        own = np.arange(nodes)
        if self.peers is None:
            stride, radix = self.stride or 1, self.radix or nodes
            digit = own // stride % radix
            peers = own + ((digit + (self.shift or 0)) % radix - digit) * stride
        elif len(self.peers) != nodes:
            raise ValueError(f"lists {len(self.peers)} peers for {nodes} nodes")
        else:
            peers = np.array([IDLE if peer is None else peer for peer in self.peers])
        if peers.max() >= nodes:
            node = peers.argmax()
            raise ValueError(f"node {node} sends to node {peers[node]}; the last is {nodes - 1}")
        if self.peers is not None:
            senders = np.bincount(peers[peers != IDLE], minlength=1)
            if senders.max() > 1:
                raise ValueError(f"node {senders.argmax()} receives from more than one node")
        return np.where(peers == own, IDLE, peers).astype(np.int16)
