"""A node's port on an emulated switch: real bytes, at the switch's pace and by its light."""

import time

import numpy as np

from ..errors import RunError
from ..shim.memory import Bytes
from ..shim.transport import Port, Stamp
from .fabric import EmulatedFabric


class EmulatedPort:
    """A send on a dark or wrong circuit is counted. It ends the run, or else its bytes are lost."""

    def __init__(
        self, port: Port, switch: int | None, node: int, fabric: EmulatedFabric, *, fatal: bool
    ) -> None:
        self._port, self._switch, self._node = port, switch, node
        self._fabric, self._fatal = fabric, fatal
        if switch is not None:
            own = fabric.fabric.switch_list[switch]
            self._latency_us, self._bytes_per_us = own.latency_us, own.bytes_per_us
        else:
            assert fabric.fabric.servers
            self._latency_us = fabric.fabric.server_latency_us
            self._bytes_per_us = fabric.fabric.servers.bandwidth
        self._received_until = 0.0

    def send(self, peer: int, stamp: Stamp, views: list[Bytes]) -> None:
        due = time.monotonic() + self._duration_s(views)
        light = self._light(peer)
        if light is None:
            self._in_the_dark(peer)
            views = [np.zeros_like(view) for view in views]
        self._port.send(peer, stamp, views)
        _sleep_until(due)
        # The receiver has the piece only after this, so a controller that waits for it is safe.
        if light is not None and self._light(peer) != light:
            self._in_the_dark(peer)
        self._port.send(peer, stamp, [])

    def receive(self, peer: int, stamp: Stamp, views: list[Bytes]) -> None:
        self._port.receive(peer, stamp, views)
        self._port.receive(peer, stamp, [])
        if self._switch is None:  # only within a server can two nodes send to one port at once
            _sleep_until(self._received_until + self._duration_s(views))
            self._received_until = time.monotonic()

    def _duration_s(self, views: list[Bytes]) -> float:
        duration_us = self._latency_us + sum(map(len, views)) / self._bytes_per_us
        return duration_us * self._fabric.time_scale / 1e6

    def _light(self, peer: int) -> int | None:
        if self._switch is None:
            return 0
        return self._fabric.switches[self._switch].light(self._node, peer)

    def _in_the_dark(self, peer: int) -> None:
        assert self._switch is not None
        self._fabric.count_dark_send(self._switch, self._node)
        if self._fatal:
            raise RunError(f"sent to rank {peer} on switch {self._switch}, which was dark for it")


def _sleep_until(moment: float) -> None:
    if (left_s := moment - time.monotonic()) > 0:
        time.sleep(left_s)
