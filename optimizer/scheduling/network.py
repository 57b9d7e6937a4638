"""The fabric as the solver sees it: links, and the circuits that they may hold."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...models.base import Bools, Ints
from ...models.circuit import IDLE, Circuit
from ...models.fabric import Fabric

# Every piece takes some time, so that a schedule's times alone give the order of its events.
_LEAST_LATENCY_US = 1e-4


@dataclass(frozen=True, eq=False)
class Link:
    """A switch, or all servers' own links. It joins two nodes that are in the same `part`."""

    bytes_per_us: float
    latency_us: float
    dark_us: float
    duplex: bool
    local: bool
    part: Ints  # of each node; negative where the node is not attached
    wiring: int  # the same for links that can hold the same circuits

    @property
    def kind(self) -> tuple[float, float, float, int]:
        """The same for links that are interchangeable."""
        return self.bytes_per_us, self.latency_us, self.dark_us, self.wiring

    def joins(self, senders: Ints, receivers: Ints) -> Bools:
        joined: Bools = (self.part[senders] >= 0) & (self.part[senders] == self.part[receivers])
        return joined


def _links(fabric: Fabric) -> list[Link]:
    links = []
    wirings: dict[object, tuple[Ints, int]] = {}
    for switch in fabric.switch_list:
        attached = () if switch.failed else switch.attached
        if (key := (tuple(attached), switch.duplex)) not in wirings:
            part = np.full(fabric.nodes, -1)
            part[list(attached)] = 0
            wirings[key] = part, len(wirings)
        latency_us = max(switch.latency_us, _LEAST_LATENCY_US)
        links.append(
            Link(switch.bytes_per_us, latency_us, switch.dark_us, key[1], False, *wirings[key])
        )
    if servers := fabric.servers:
        latency_us = max(fabric.server_latency_us, _LEAST_LATENCY_US)
        part = np.arange(fabric.nodes) // servers.size
        links.append(Link(servers.bandwidth, latency_us, 0.0, False, True, part, len(wirings)))
    return links


class Network:
    """Numbers each distinct circuit, and remembers how circuits bear on one another."""

    def __init__(self, fabric: Fabric) -> None:
        self.nodes = fabric.nodes
        self.links = _links(fabric)
        self.peers: list[Ints] = []
        self.is_full: list[bool] = []
        self._numbers: dict[bytes, int] = {}
        self._wirings = {link.wiring: link for link in self.links}
        self.carriers = cache(self._carriers)
        self.union = cache(self._union)
        self.both_ways = cache(self._both_ways)
        self._ports = cache(self._port_bits)

    def add(self, peers: Ints) -> int:
        packed = peers.astype(np.int16, copy=False).tobytes()
        if (number := self._numbers.get(packed)) is None:
            number = self._numbers[packed] = len(self.peers)
            self.peers.append(np.frombuffer(packed, np.int16))
            self.is_full.append(bool(peers.min() != IDLE))
        return number

    def share_a_port(self, one: int, other: int) -> bool:
        if self.is_full[one] or self.is_full[other]:
            return True
        return bool(self._ports(one) & self._ports(other))

    def setting(self, circuit: int, link: Link) -> int:
        """The least that the link must hold to carry the circuit."""
        both = self.both_ways(circuit) if link.duplex else circuit
        assert both is not None
        return both

    def pack(self, circuits: Iterable[int]) -> dict[int, int]:
        """For each circuit a setting that holds it, sharing settings where they fit together."""
        settings: list[int] = []
        places: dict[int, int] = {}
        roomy: list[int] = []
        for circuit in sorted(dict.fromkeys(circuits), key=lambda c: not self.is_full[c]):
            for place in () if self.is_full[circuit] else roomy[-64:]:
                union = self.union(settings[place], circuit)
                if union is None or self.carriers(settings[place]) != self.carriers(circuit):
                    continue
                if self.carriers(union) == self.carriers(circuit):
                    settings[place], places[circuit] = union, place
                    break
            else:
                places[circuit] = len(settings)
                roomy.append(len(settings))
                settings.append(circuit)
        return {circuit: settings[place] for circuit, place in places.items()}

    def model(self, circuit: int) -> Circuit:
        """The circuit in its shortest form."""
        peers = self.peers[circuit]
        if self.is_full[circuit]:
            ahead, back = int(peers[0]), int(np.argmax(peers < np.arange(self.nodes)))
            stride, period = math.gcd(ahead, back), ahead + back
            shift = Circuit(shift=ahead)
            if period < self.nodes:
                shift = Circuit(shift=ahead // stride, stride=stride, radix=period // stride)
            if self.nodes % period == 0 and np.array_equal(shift.peer_array(self.nodes), peers):
                return shift
        return Circuit.of(peers)

    def _carriers(self, circuit: int) -> tuple[int, ...]:
        """The links that can carry the circuit."""
        peers = self.peers[circuit]
        senders = np.flatnonzero(peers != IDLE)
        able = {
            wiring: link.joins(senders, peers[senders]).all()
            and (not link.duplex or self.both_ways(circuit) is not None)
            for wiring, link in self._wirings.items()
        }
        return tuple(index for index, link in enumerate(self.links) if able[link.wiring])

    def _union(self, one: int, other: int) -> int | None:
        """The circuit with the pairs of both, if there is one."""
        if one == other:
            return one
        if self.is_full[one] and self.is_full[other]:
            return None
        first, second = self.peers[one], self.peers[other]
        if ((first != second) & (first != IDLE) & (second != IDLE)).any():
            return None
        union = np.maximum(first, second)
        return self.add(union) if np.bincount(union + 1)[1:].max() == 1 else None

    def _both_ways(self, circuit: int) -> int | None:
        peers = self.peers[circuit]
        senders = np.flatnonzero(peers != IDLE)
        back = np.full(self.nodes, IDLE)
        back[peers[senders]] = senders
        return self.union(circuit, self.add(back))

    def _port_bits(self, circuit: int) -> int:
        peers = self.peers[circuit]
        used = np.concatenate([peers != IDLE, np.zeros(self.nodes, bool)])
        used[self.nodes + peers[peers != IDLE].astype(np.int32)] = True
        return int.from_bytes(np.packbits(used).tobytes())
