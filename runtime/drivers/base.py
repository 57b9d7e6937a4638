"""What the controller asks of a switch."""

from typing import Protocol, TypeAlias

from ...models.circuit import IDLE
from ...models.errors import InputError
from ...models.plans import ControllerPlan

CrossConnects: TypeAlias = dict[int, int]
"""From ingress port to egress port."""
Ports: TypeAlias = dict[int, tuple[int, int]]
"""Each node's ingress and egress port on one switch."""


class Driver(Protocol):
    """One switch. Both requests raise SwitchError, whose message holds no credential."""

    async def connect(self, pairs: CrossConnects) -> None:
        """Replace all cross-connects, and return once light can pass."""

    async def read(self) -> CrossConnects: ...

    async def close(self) -> None: ...


def plain_ports(nodes: int, first_egress: int) -> Ports:
    """For a plan without wiring: each node on the ports of its own number."""
    return {node: (node + 1, node + first_egress) for node in range(nodes)}


def cross_connects(plan: ControllerPlan, switch: int, unwired: Ports) -> list[CrossConnects]:
    """Each setting of a switch, in the port numbers of its cables or else of `unwired`."""
    own = plan.switches[switch]
    ports = {cable.node: (cable.ingress, cable.egress) for cable in own.cables} or unwired
    pairs_of: dict[int, CrossConnects] = {}
    for circuit in {setting.circuit for setting in own.settings}:
        try:
            peers = plan.circuits[circuit].peer_array(plan.nodes).tolist()
        except (IndexError, ValueError) as fault:
            raise InputError(f"switches[{switch}]: circuit {circuit}: {fault}") from None
        links = {(node, peer) for node, peer in enumerate(peers) if peer != IDLE}
        if own.duplex:
            links |= {(peer, node) for node, peer in links}
        for node in sorted({node for link in links for node in link} - ports.keys()):
            raise InputError(f"wiring: no cable joins node {node} to switch {switch}")
        pairs_of[circuit] = dict(sorted((ports[a][0], ports[b][1]) for a, b in links))
    return [pairs_of[setting.circuit] for setting in own.settings]
