"""What the controller asks of a switch."""

from typing import Protocol, TypeAlias

from ...models.circuit import IDLE
from ...models.errors import InputError
from ...models.plans import ControllerPlan

CrossConnects: TypeAlias = dict[int, int]
"""From ingress port to egress port."""


class Driver(Protocol):
    """One switch. Both requests raise SwitchError, whose message holds no credential."""

    async def connect(self, pairs: CrossConnects) -> None:
        """Replace all cross-connects, and return once light can pass."""

    async def read(self) -> CrossConnects: ...

    async def close(self) -> None: ...


def cross_connects(plan: ControllerPlan, switch: int) -> list[CrossConnects]:
    """Each setting of a switch, in the port numbers of its cables."""
    own = plan.switches[switch]
    cables = {cable.node: cable for cable in own.cables}
    pairs_of: dict[int, CrossConnects] = {}
    for circuit in {setting.circuit for setting in own.settings}:
        try:
            peers = plan.circuits[circuit].peer_array(plan.nodes).tolist()
        except (IndexError, ValueError) as fault:
            raise InputError(f"switches[{switch}]: circuit {circuit}: {fault}") from None
        links = {(node, peer) for node, peer in enumerate(peers) if peer != IDLE}
        if own.duplex:
            links |= {(peer, node) for node, peer in links}
        for node in {node for link in links for node in link} - cables.keys():
            raise InputError(f"switches[{switch}]: circuit {circuit} needs a cable to node {node}")
        pairs_of[circuit] = dict(sorted((cables[a].ingress, cables[b].egress) for a, b in links))
    return [pairs_of[setting.circuit] for setting in own.settings]
