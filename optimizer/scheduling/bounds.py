"""Times that no schedule of a step graph can beat. docs/bounds.md gives the arguments."""

from collections import Counter
from functools import cache

import numpy as np

from ...models.circuit import IDLE
from .graph import Step, StepGraph, ready_us
from .network import Link
from .splitting import fill


def graph_bound_us(graph: StepGraph) -> float:
    network = graph.network

    @cache
    def alone_us(carriers: tuple[int, ...], size: int) -> float:
        return fill(size, [network.links[link] for link in carriers], [0.0] * len(carriers))[0]

    ends = [0.0] * (len(graph.steps) + 1)
    for index, step in enumerate(graph.steps):
        carriers, ready = network.carriers(step.circuit), ready_us(step.waits, ends)
        if graph.start == "cold":
            ready = max(ready, min(network.links[link].dark_us for link in carriers))
        ends[index] = ready + alone_us(carriers, step.size)
    return max(ready_us(graph.finish, ends), _busiest_node_us(graph))


def _busiest_node_us(graph: StepGraph) -> float:
    """One node's ports must send all of its steps, and turn to each of its peers."""
    network = graph.network
    sizes: Counter[int] = Counter()
    for step in graph.steps:
        if not network.links[network.carriers(step.circuit)[-1]].local:
            sizes[step.circuit] += step.size
    if not sizes:
        return 0.0
    sent = np.zeros(network.nodes)
    for circuit, size in sizes.items():
        if not network.is_full[circuit]:
            sent += float(size) * (network.peers[circuit] != IDLE)
    node = int(sent.argmax())
    peer_on = {c: peer for c in sizes if (peer := int(network.peers[c][node])) != IDLE}
    steps = [step for step in graph.steps if step.circuit in peer_on]
    links = [network.links[n] for n in sorted({n for c in peer_on for n in network.carriers(c)})]
    changes = max(0, len(set(peer_on.values())) - len(links))
    if graph.start != "preset":  # a link that changes at all pays for its first peer too
        changes = len(set(peer_on.values())) if graph.start == "cold" else changes + (changes > 0)

    latency_us, dark_us = min(k.latency_us for k in links), min(k.dark_us for k in links)
    lost = len(steps) * min(link.latency_us * link.bytes_per_us for link in links)
    lost += changes * min(link.dark_us * link.bytes_per_us for link in links)
    bound = (sum(step.size for step in steps) + lost) / sum(link.bytes_per_us for link in links)
    bound = max(bound, -(-changes // len(links)) * (dark_us + latency_us))
    if graph.delays_us is not None and len({link.kind[:3] for link in links}) == 1:
        bound = max(bound, _chain_us(graph, steps, peer_on, links))
    return bound


def _chain_us(
    graph: StepGraph, steps: list[Step], peer_on: dict[int, int], links: list[Link]
) -> float:
    """More links shorten a step but spend port time; mix the two limits, and take the best mix."""
    link, count = links[0], len(links)
    kinds = Counter((peer_on[step.circuit], step.size) for step in steps)
    by_peer: dict[int, list[tuple[int, int]]] = {}
    for (peer, size), repeats in kinds.items():
        by_peer.setdefault(peer, []).append((size, repeats))
    mix = np.linspace(0, 1, 41)[:, None]
    used = np.arange(1, count + 1)
    free = 0 if graph.start == "cold" else link.dark_us
    total = ((1 - mix) * sum(graph.delays_us or ()) - mix * free)[:, 0]
    for own, peers in Counter(map(tuple, by_peer.values())).items():
        cost = mix * link.dark_us * used / count
        for size, repeats in own:
            length_us = link.latency_us + size / link.bytes_per_us / used
            mixed = length_us * (1 - mix + mix * used / count)
            cost = cost + repeats * np.minimum.accumulate(mixed, axis=1)
        total += peers * cost.min(axis=1)
    return float(total.max())
