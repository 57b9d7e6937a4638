"""From designs, which speak of positions and hops, to steps on the fabric's nodes and links."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..models.base import Ints
from ..models.circuit import IDLE
from ..models.collective import Collective
from ..models.errors import InputError
from ..models.job import predecessors
from .algorithms.design import Design, Hop
from .algorithms.task import Slot
from .scheduling.graph import START, Piece, Step, StepGraph, Waits
from .scheduling.network import Network
from .scheduling.splitting import cut


@dataclass(frozen=True, eq=False)
class Part:
    """The groups of a collective that follow one design."""

    groups: tuple[int, ...] | None
    nodes: Ints  # [group, position]
    design: Design


@dataclass(frozen=True, eq=False)
class Fragment:
    """One collective's steps under one algorithm."""

    name: str | None
    steps: list[Step]
    parts: list[tuple[Part, tuple[tuple[int, ...], ...]]]  # each with the steps of its hops
    drafted: list[Piece] | None = None  # of an algorithm that was designed link by link
    is_forced: bool = False  # the job allows no other steps

    @cached_property
    def finish(self) -> Waits:
        awaited = {before for waits in {s.waits for s in self.steps} for before, _ in waits}
        last = tuple((index, 0.0) for index in range(len(self.steps)) if index not in awaited)
        return last or ((START, 0.0),)

    def alone(self, network: Network) -> StepGraph:
        return StepGraph(network, self.steps, self.finish, "preset")


def _waits(steps: list[int]) -> Waits:
    return tuple([(step, 0.0) for step in steps]) or ((START, 0.0),)


def lower_custom(network: Network, collective: Collective) -> Fragment:
    steps = []
    numbers = {
        c: network.add(c.peer_array(network.nodes))
        for c in {s.circuit: 0 for s in collective.steps or ()}
    }
    for position, step in enumerate(collective.steps or ()):
        if not network.carriers(circuit := numbers[step.circuit]):
            raise InputError(f"steps[{position}].circuit: {_why_not(network, circuit)}")
        steps.append(Step(circuit, step.size, 1, _waits(list(predecessors(step.after, position)))))
    return Fragment(None, steps, [], is_forced=True)


def lower(network: Network, parts: list[Part], element: int) -> Fragment:
    """Designs of different groups run side by side, hop for hop, where their slots agree."""
    merged: dict[tuple[int, object], list[tuple[int, int]]] = {}
    for number, part in enumerate(parts):
        for index, hop in enumerate(part.design.hops):
            place = (
                (hop.round, hop.slot.links if hop.slot else None) if len(parts) > 1 else (index, 0)
            )
            merged.setdefault(place, []).append((number, index))
    steps: list[Step] = []
    drafted: list[Piece] = []
    steps_of: list[list[tuple[int, ...]]] = [[()] * len(part.design.hops) for part in parts]
    circuits: dict[object, list[tuple[int, tuple[int, ...]]]] = {}
    waits_of: dict[object, Waits] = {}
    is_forced = len(parts) == 1
    for _, members in sorted(merged.items(), key=lambda item: item[0][0]):
        own = [(parts[n], parts[n].design.hops[index]) for n, index in members]
        key = tuple([(id(part), id(hop.peers), id(hop.slot)) for part, hop in own])
        if key not in circuits:
            circuits[key] = list(_circuits(network, own))
        after = tuple([(n, parts[n].design.after[index]) for n, index in members])
        if after not in waits_of:
            before = {step for n, hops in after for hop in hops for step in steps_of[n][hop]}
            waits_of[after] = _waits(sorted(before))
        size = element * max(parts[n].design.elements[index] for n, index in members)
        first = len(steps)
        for circuit, links in circuits[key]:
            steps.append(Step(circuit, size, element, waits_of[after]))
            if links:
                rates = [network.links[link].bytes_per_us for link in links]
                drafted += cut(len(steps) - 1, steps[-1], links, rates)
        is_forced &= len(steps) == first + 1
        for n, index in members:
            steps_of[n][index] = tuple(range(first, len(steps)))
    is_drafted = len({piece.step for piece in drafted}) == len(steps)
    name = " / ".join(dict.fromkeys(part.design.name for part in parts))
    hops = [(part, tuple(own)) for part, own in zip(parts, steps_of, strict=True)]
    return Fragment(name or None, steps, hops, drafted if is_drafted else None, is_forced)


def _circuits(
    network: Network, hops: list[tuple[Part, Hop]]
) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The circuits that make up one hop, each with the links meant for it, if any."""
    peers = np.full(network.nodes, IDLE, np.int16)
    for part, hop in hops:
        if part.groups is None and part.nodes.shape == (1, network.nodes) and _in_order(part):
            peers = hop.peers
        else:
            peers[part.nodes] = np.where(hop.peers == IDLE, IDLE, part.nodes[:, hop.peers])
    slot = hops[0][1].slot
    if slot:
        yield from _by_link(network, peers, slot)
    elif network.carriers(circuit := network.add(peers)):
        yield circuit, ()
    else:
        yield from ((circuit, ()) for circuit in _apart(network, peers))


def _in_order(part: Part) -> bool:
    return bool((np.diff(part.nodes[0]) == 1).all())


def _by_link(network: Network, peers: Ints, slot: Slot) -> Iterator[tuple[int, tuple[int, ...]]]:
    for links in slot.links:
        own = np.where(network.links[links[0]].part >= 0, peers, IDLE)
        if own.max() != IDLE:
            yield network.add(own), links


def _apart(network: Network, peers: Ints) -> Iterator[int]:
    """Break up a circuit that no link can hold: each link in turn takes the pairs that it can."""
    senders = np.flatnonzero(peers != IDLE)
    links = list({link.wiring: link for link in network.links}.values())
    while len(senders):
        link = max(
            links,
            key=lambda k: (
                k.local and k.joins(senders, peers[senders]).any(),
                k.joins(senders, peers[senders]).sum(),
            ),
        )
        taken = senders[link.joins(senders, peers[senders])]
        if not len(taken):
            cause = _unjoined(int(senders[0]), int(peers[senders[0]]))
            raise InputError(f"algorithm: {cause}, or let `algorithm: auto` relay between them")
        if link.duplex:
            taken = _matching(taken, peers)
        circuit = np.full(len(peers), IDLE)
        circuit[taken] = peers[taken]
        yield network.add(circuit)
        senders = np.setdiff1d(senders, taken)


def _matching(senders: Ints, peers: Ints) -> Ints:
    """Every other pair along each path and cycle, so that no node has two partners."""
    peer_of = dict(zip(senders.tolist(), peers[senders].tolist(), strict=True))
    partner: dict[int, int] = {}
    taken = []
    for node in [*sorted(set(peer_of) - set(peer_of.values())), *peer_of]:
        while (peer := peer_of.pop(node, None)) is not None:
            if partner.get(node, peer) == peer and partner.get(peer, node) == node:
                partner[node], partner[peer] = peer, node
                taken.append(node)
            node = peer
    return np.array(taken)


def _unjoined(node: int, peer: int) -> str:
    return f"no working switch joins node {node} to node {peer}; attach both to one switch"


def _why_not(network: Network, circuit: int) -> str:
    peers = network.peers[circuit]
    senders = np.flatnonzero(peers != IDLE)
    joined = np.array([link.joins(senders, peers[senders]) for link in network.links])
    for sender in senders[~joined.any(axis=0)][:1]:
        return _unjoined(sender, peers[sender])
    for switch in np.flatnonzero(joined.all(axis=1))[:1]:
        node = next(n for n in senders if peers[peers[n]] not in (n, IDLE))
        return (
            f"switch {switch} is duplex, so node {node} sending to {peers[node]} ties "
            f"{peers[node]} to {node}, and it cannot send to {peers[peers[node]]}; "
            "pair the nodes off, or split the step"
        )
    return "no one switch is attached to all of its nodes; split it into a step for each switch"
