"""A node's port on an emulated switch: real bytes, at the switch's pace and by its light."""

import struct
import time

import numpy as np

from ..errors import RunError
from ..shim.memory import Bytes
from ..shim.transport import Port, Stamp
from .fabric import DARK, EmulatedFabric

# Goes ahead of each piece: when it is due, and since when its circuit had been lit as it left.
_FLIGHT = struct.Struct("<dq")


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
        due, light = time.monotonic() + self._duration_s(views), self._light(self._node, peer)
        if light == DARK:
            self._in_the_dark(self._node, peer)
            views = [np.zeros_like(view) for view in views]
        self._port.send(peer, stamp, [np.frombuffer(_FLIGHT.pack(due, light), np.uint8), *views])
        _sleep_until(due)

    def receive(self, peer: int, stamp: Stamp, views: list[Bytes]) -> None:
        flight = np.empty(_FLIGHT.size, np.uint8)
        self._port.receive(peer, stamp, [flight, *views])
        due, light = _FLIGHT.unpack(flight.data)
        if self._switch is None:  # only within a server can two nodes send to one port at once
            due = self._received_until = max(due, self._received_until + self._duration_s(views))
        _sleep_until(due)
        if light not in (DARK, self._light(peer, self._node)):
            self._in_the_dark(peer, self._node)
            for view in views:
                view.fill(0)

    def _duration_s(self, views: list[Bytes]) -> float:
        duration_us = self._latency_us + sum(map(len, views)) / self._bytes_per_us
        return duration_us * self._fabric.time_scale / 1e6

    def _light(self, sender: int, receiver: int) -> int:
        if self._switch is None:
            return 0
        return self._fabric.switches[self._switch].light(sender, receiver)

    def _in_the_dark(self, sender: int, receiver: int) -> None:
        assert self._switch is not None
        self._fabric.count_dark_send(self._switch, self._node, is_sender=sender == self._node)
        if self._fatal:
            raise RunError(f"switch {self._switch} was dark from rank {sender} to rank {receiver}")


def _sleep_until(moment: float) -> None:
    if (left_s := moment - time.monotonic()) > 0:
        time.sleep(left_s)
