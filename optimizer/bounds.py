"""Times that no algorithm can beat. docs/bounds.md gives the arguments."""

import heapq
from typing import NamedTuple

import numpy as np

from ..models.base import Floats, Ints
from ..models.collective import Collective
from .algorithms.task import Task
from .scheduling.network import Network
from .tasks import Team


class Bound(NamedTuple):
    time_us: float
    crossing: Floats  # [2, server]: the bytes that must leave, and enter, each over the switches
    work_us: tuple[float, float]  # its time on all ports of the nodes, and on those of the switches


class Bounds:
    """Without servers, each node counts as a server of its own."""

    def __init__(self, network: Network) -> None:
        self.nodes, self.links = network.nodes, network.links
        self.optical = [link for link in self.links if not link.local and link.part.max() >= 0]
        self.has_servers = self.links[-1].local
        self.server = self.links[-1].part if self.has_servers else np.arange(self.nodes)
        self.latency_us = min(link.latency_us for link in self.links)
        self.node_rate: Floats = np.sum(
            [k.bytes_per_us * (k.part >= 0) for k in self.links], axis=0
        )
        outward = sum(
            (link.bytes_per_us * (link.part >= 0) for link in self.optical), np.zeros(self.nodes)
        )
        self.server_rate = np.maximum(np.bincount(self.server, outward), 1e-30)
        self.ports = int(np.sum([link.part >= 0 for link in self.links], axis=0).max())
        self.dark_us = min(
            (link.dark_us for link in self.links if link.part.max() >= 0), default=0.0
        )

    def nothing(self) -> Bound:
        return Bound(0.0, np.zeros((2, len(self.server_rate))), (0.0, 0.0))

    def of(self, collective: Collective, teams: list[Team]) -> Bound:
        if not teams:
            return self.nothing()
        at_nodes = _crossing(collective, teams, np.arange(self.nodes))
        at_servers = _crossing(collective, teams, self.server) if self.has_servers else at_nodes
        times = [self.latency_us + (at_nodes / np.maximum(self.node_rate, 1e-30)).max()]
        times.append(self.crossing_us(at_servers))
        sent = at_nodes.sum(axis=1).max(), at_servers.sum(axis=1).max()
        if collective.kind == "allreduce":
            sent = self._gossip(collective, teams)
        work_us = float(sent[0] / self.node_rate.sum()), float(sent[1] / self.server_rate.sum())
        times.append(self.latency_us + max(work_us))
        if not teams[0].task.listed:
            times += [self._spread_us(collective, team) for team in teams]
        if collective.kind in ("allgather", "reduce_scatter"):
            times += [self._two_pieces_us(team) for team in teams]
        if collective.kind == "alltoall" and not self.has_servers:
            times.append(self._relay_us(teams))
        return Bound(float(max(times)), at_servers, work_us)

    def crossing_us(self, crossing: Floats) -> float:
        if not crossing.any():
            return 0.0
        latency_us = min(link.latency_us for link in self.optical)
        return latency_us + float((crossing / self.server_rate).max())

    def _gossip(self, collective: Collective, teams: list[Team]) -> tuple[float, float]:
        """Bytes sent between nodes, and servers: each element takes 2(n - 1) sends among n."""
        own, twice = [team.nodes for team in teams], 2.0 * (collective.size or 0)
        servers = sum(np.count_nonzero(np.diff(np.sort(self.server[nodes]))) for nodes in own)
        return twice * sum(nodes.size - len(nodes) for nodes in own), twice * int(servers)

    def _spread_us(self, collective: Collective, team: Team) -> float:
        """In the first rounds a node can hear of only so many others; the rest must come later."""
        task, best = team.task, 0.0
        block = task.elements // task.positions * task.element_bytes
        rate = float(self.node_rate[team.nodes].max(axis=1).min())
        reached = layer = 1
        for rounds in range(1, task.positions):
            if task.kind in ("allreduce", "broadcast", "reduce"):
                late = collective.size or 0
            else:
                late = (task.positions - (1 if rounds == 1 else reached)) * block
            best = max(best, rounds * self.latency_us * (late > 0) + late / rate)
            layer *= self.ports
            unchanged = rounds * self.latency_us <= self.dark_us
            reached = reached + layer if unchanged else (self.ports + 1) ** rounds
            if reached >= task.positions:
                break
        return best

    def _two_pieces_us(self, team: Team) -> float:
        """A port that brings more than one block pays its latency twice, or waits as long."""
        task, node = team.task, team.nodes.flat[self.node_rate[team.nodes].argmin()]
        block, larger = divmod(task.elements, task.positions)
        rates = sorted(link.bytes_per_us for link in self.links if link.part[node] >= 0)
        # The slowest ports may do best with the one block that they can bring at once.
        lefts = [
            (task.positions - 1) * block - n * (block + (larger > 0)) for n in range(len(rates) + 1)
        ]
        if lefts[-1] <= 0:
            return 0.0
        sending_us = min(
            left * task.element_bytes / sum(rates[n:]) for n, left in enumerate(lefts[:-1])
        )
        return 2 * self.latency_us + sending_us

    def _relay_us(self, teams: list[Team]) -> float:
        """Each change lets a node meet one more peer; blocks for all others take several hops.

        All port time is counted in the bytes that it could have carried.
        """
        rates = [link.bytes_per_us * (link.part >= 0).sum() for link in self.optical]
        change = min(rate * link.dark_us for rate, link in zip(rates, self.optical, strict=True))
        piece = min(link.bytes_per_us * link.latency_us for link in self.optical)
        changes = np.arange(self.nodes)
        peers = (self.ports + changes).astype(float)

        def port_us(piece: float) -> Floats:
            sent = sum(team.nodes.size * _least_relayed(team.task, peers, piece) for team in teams)
            return np.asarray((changes * change + sent) / sum(rates))

        return float(np.maximum(self.latency_us + port_us(0.0), port_us(piece)).min())


def _least_relayed(task: Task, most_peers: Floats, piece: float) -> Floats:
    """The cost of one node's blocks on all their hops, and of a piece to each of its own peers."""
    others, block = task.positions - 1, task.elements // task.positions * task.element_bytes
    if most_peers[0] == 1:  # one ring, which would take a row of the table below for each node
        alone = block * others * (others + 1) / 2 + piece
        return np.append(alone, _least_relayed(task, most_peers[1:], piece))
    behind_a_peer = [np.zeros(len(most_peers))]  # nodes within 0, 1, ... hops
    while behind_a_peer[-1][0] < others:
        behind_a_peer.append(np.minimum(behind_a_peer[-1] * most_peers + 1, others))
    behind = np.array(behind_a_peer)
    # The cost is convex in the node's own peers, and bends where they save a hop for the farthest.
    own_peers = np.minimum(others / behind[1:], most_peers)
    hops = np.maximum(others - own_peers[:, None] * behind, 0).sum(axis=1)
    return np.asarray((block * hops + piece * own_peers).min(axis=0))


def _crossing(collective: Collective, teams: list[Team], home: Ints) -> Floats:
    """[2, home]: the bytes that must leave, and enter, each set of nodes."""
    homes, kind = int(home.max()) + 1, collective.kind
    crossing = np.zeros((2, homes))
    for team in teams:
        task, own = team.task, home[team.nodes]
        if task.listed:
            source, destination = own[:, task.listed.source], own[:, task.listed.destination]
            sizes = ((source != destination) * task.listed.elements * task.element_bytes).ravel()
            crossing += [np.bincount(ends.ravel(), sizes, homes) for ends in (source, destination)]
            continue
        keys, inside = np.unique(np.arange(len(own))[:, None] * homes + own, return_counts=True)
        group, place = np.divmod(keys, homes)
        outside, size = task.positions - inside, float(collective.size or 0)
        block = float(task.elements // task.positions * task.element_bytes)
        whole, is_root = size * (outside > 0), own[group, task.root] == place
        mine, others = block * inside * (outside > 0), block * outside
        leaving, entering = {
            "allreduce": (whole, whole),
            "allgather": (mine, others),
            "reduce_scatter": (others, mine),
            "alltoall": (others * inside, others * inside),
            "broadcast": (whole * is_root, whole * ~is_root),
            "reduce": (whole * ~is_root, whole * is_root),
        }[kind]
        crossing += [np.bincount(place, sizes, homes) for sizes in (leaving, entering)]
    return crossing


def shared_ports_us(heads_us: list[float], works_us: list[float], tails_us: list[float]) -> float:
    """The least time for work on one resource that may be interrupted at will (Jackson's rule).

    Each piece of work can begin at its head, and the job goes on for its tail after it ends.
    """
    arrivals = sorted(
        (own for own in zip(heads_us, works_us, tails_us, strict=True) if own[1]), reverse=True
    )
    ready: list[tuple[float, float]] = []
    now_us = end_us = 0.0
    while arrivals or ready:
        now_us = now_us if ready else max(now_us, arrivals[-1][0])
        while arrivals and arrivals[-1][0] <= now_us:
            _, work_us, tail_us = arrivals.pop()
            heapq.heappush(ready, (-tail_us, work_us))
        rank, left_us = heapq.heappop(ready)
        if arrivals and now_us + left_us > arrivals[-1][0]:
            heapq.heappush(ready, (rank, left_us - (arrivals[-1][0] - now_us)))
            now_us = arrivals[-1][0]
        else:
            now_us += left_us
            end_us = max(end_us, now_us - rank)
    return end_us
