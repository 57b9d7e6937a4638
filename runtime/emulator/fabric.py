"""Emulated switches, whose state lies in files that every process of a run maps.

Only a driver maps a switch for writing. Nodes look at it as they send, and so cannot be told
anything by the controller that is not so.
"""

import time
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ...models.base import Record
from ...models.fabric import Fabric, Switch
from ...models.storage import AnyPath, naming
from ...models.wiring import Cable, Wiring
from ..drivers.base import CrossConnects, plain_ports
from ..errors import SwitchError

# A switch's row: when it is lit (in ns of the monotonic clock), then each ingress port's egress.
_LIT_AT = 0
_NEVER = 2**62
DARK = -1


class _Description(Record):
    format: Literal[1] = 1
    fabric: Fabric
    time_scale: float


class EmulatedSwitch:
    def __init__(self, switch: Switch, state: NDArray[Any], time_scale: float) -> None:
        self._switch, self._state = switch, state
        self._nodes, self._dark_ns = len(state) - 1, round(switch.dark_us * time_scale * 1e3)
        self._ports = plain_ports(self._nodes, self._nodes + 1)

    def connect(self, pairs: CrossConnects) -> float:
        """Go dark and take new cross-connects. Returns when they will be lit."""
        self._check(pairs)
        self._state[_LIT_AT] = _NEVER
        self._state[1:] = 0
        self._state[list(pairs)] = list(pairs.values())
        self._state[_LIT_AT] = lit_at = time.monotonic_ns() + self._dark_ns
        return lit_at / 1e9

    def cross_connects(self) -> CrossConnects:
        return {port: to for port, to in enumerate(self._state[1:].tolist(), start=1) if to}

    def light(self, sender: int, receiver: int) -> int:
        """Since when light passes from one node to the other, or DARK."""
        lit_at = int(self._state[_LIT_AT])
        joined = self._state[self._ports[sender][0]] == self._ports[receiver][1]
        return lit_at if joined and lit_at <= time.monotonic_ns() else DARK

    def _check(self, pairs: CrossConnects) -> None:
        if self._switch.failed:
            raise SwitchError("it has failed")
        senders, receivers = (
            {self._ports[node][side]: node for node in self._switch.attached} for side in (0, 1)
        )
        for ingress, egress in pairs.items():
            if ingress not in senders or egress not in receivers:
                raise SwitchError(f"it refused to join port {ingress} to {egress}: no such cable")
        if len(set(pairs.values())) < len(pairs):
            raise SwitchError("it refused two cross-connects to one egress port")
        links = {(senders[ingress], receivers[egress]) for ingress, egress in pairs.items()}
        if self._switch.duplex and links != {(b, a) for a, b in links}:
            raise SwitchError("it is duplex, and refused a cross-connect without its reverse")


class EmulatedFabric:
    """`time_scale` stretches every duration; 0 turns shaping off, and leaves the checks on."""

    def __init__(self, folder: AnyPath, *, as_driver: bool = False) -> None:
        self.folder = Path(folder)
        with naming(folder):
            own = _Description.model_validate_json((self.folder / "fabric.json").read_bytes())
        self.fabric, self.time_scale = own.fabric, own.time_scale
        states = np.asarray(np.load(self.folder / "switches.npy", "r+" if as_driver else "r"))
        self.switches = [
            EmulatedSwitch(switch, state, self.time_scale)
            for switch, state in zip(self.fabric.switch_list, states, strict=True)
        ]
        self._dark_sends = np.load(self.folder / "dark_sends.npy", "r+")

    @classmethod
    def create(cls, folder: Path, fabric: Fabric, time_scale: float) -> Self:
        description = _Description(fabric=fabric, time_scale=time_scale)
        (folder / "fabric.json").write_text(description.model_dump_json(exclude_unset=True))
        switches, nodes = len(fabric.switch_list), fabric.nodes
        np.save(folder / "switches.npy", np.zeros((switches, nodes + 1), np.int64))
        np.save(folder / "dark_sends.npy", np.zeros((switches, nodes, 2), np.int64))
        return cls(folder)

    @property
    def dark_sends(self) -> int:
        return int(self._dark_sends.sum())

    def count_dark_send(self, switch: int, node: int, *, is_sender: bool) -> None:
        self._dark_sends[switch, node, int(is_sender)] += 1  # each count is one thread's


def loopback_wiring(fabric: Fabric) -> Wiring:
    """Each port gets a loopback address of its own."""
    ports = plain_ports(fabric.nodes, fabric.nodes + 1)
    cables = [
        Cable(
            node=node,
            switch=index,
            host="localhost",
            interface=f"127.{1 + index // 256}.{index % 256}.{node + 1}",
            ingress=ports[node][0],
            egress=ports[node][1],
        )
        for index, switch in enumerate(fabric.switch_list)
        for node in switch.attached
    ]
    return Wiring(cables=tuple(cables))
