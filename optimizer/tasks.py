"""From a collective of a job to the tasks that algorithms work on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..models.base import Ints
from ..models.collective import Collective
from ..models.errors import InputError
from .algorithms.task import Demand, Slot, Task
from .scheduling.network import Network


@dataclass(frozen=True, eq=False)
class Team:
    """Groups of one collective that have the same work and are wired alike."""

    groups: tuple[int, ...] | None  # None for all
    nodes: Ints  # [group, position]
    task: Task


def teams_of(
    network: Network, collective: Collective, effort: float, searches: dict[object, Any]
) -> list[Team]:
    """Leaves out the groups that have nothing to move."""
    members = collective.members(network.nodes)
    parts = np.array([link.part for link in {k.wiring: k for k in network.links}.values()])
    alike: dict[object, list[int]] = {}
    for group, nodes in enumerate(members):
        shape = len(nodes) if len(members) == 1 else _wiring_shape(parts[:, nodes])
        alike.setdefault((shape, collective.matrices and collective.matrix_of(group)), []).append(
            group
        )
    teams = []
    for groups in alike.values():
        nodes_of = np.array([members[group] for group in groups])
        listed = _listed(collective, groups[0])
        if nodes_of.shape[1] < 2 or not (len(listed.source) if listed else collective.elements):
            continue
        task = Task(
            collective.kind,
            nodes_of.shape[1],
            collective.elements,
            collective.element_bytes,
            tuple(_slots(network, nodes_of)),
            collective.root,
            listed,
            effort,
            searches,
        )
        _require_paths(task, nodes_of[0])
        teams.append(Team(None if len(groups) == len(members) else tuple(groups), nodes_of, task))
    return teams


def _wiring_shape(parts: Ints) -> object:
    """Which positions each kind of link joins, whichever links those are."""
    shapes = set()
    for part in parts[(parts >= 0).sum(axis=1) > 1]:
        _, first, label = np.unique(part, return_index=True, return_inverse=True)
        shapes.add(np.where(part < 0, -1, first[label]).tobytes())
    return parts.shape[1], frozenset(shapes)


def _listed(collective: Collective, group: int) -> Demand | None:
    if collective.kind == "sendrecv":
        pairs = collective.pairs or () if collective.size else ()
        source, destination = np.array(pairs, int).reshape(-1, 2).T
        return Demand(source, destination, np.full(len(pairs), collective.elements))
    if collective.kind == "alltoallv":
        matrix = np.array(collective.matrix_of(group)) // collective.element_bytes
        np.fill_diagonal(matrix, 0)
        source, destination = np.nonzero(matrix)
        return Demand(source, destination, matrix[source, destination])
    return None


def _slots(network: Network, nodes: Ints) -> Iterator[Slot]:
    """Equal links that serve different nodes, such as one of each rail, make up one slot."""
    layers: list[tuple[list[int], Ints]] = []
    for index, link in enumerate(network.links):
        part = link.part[nodes]
        if (part >= 0).sum(axis=1).max() < 2:
            continue
        part = part if link.local else np.where(part < 0, -1, index)
        for links, taken in layers:
            other = network.links[links[0]]
            same = (*other.kind[:3], other.duplex, other.local) == (
                *link.kind[:3],
                link.duplex,
                link.local,
            )
            if same and (np.minimum(taken, part) < 0).all():
                links.append(index)
                np.maximum(taken, part, out=taken)
                break
        else:
            layers.append(([index], part.copy()))
    for links, taken in layers:
        _, first, label = np.unique(_labels(taken), return_index=True, return_inverse=True)
        part = np.where(taken.min(axis=0) < 0, -1, first[label])
        if np.bincount(part + 1)[1:].max(initial=0) > 1:
            link = network.links[links[0]]
            own = tuple((index,) for index in links)
            yield Slot(
                own, part, link.bytes_per_us, link.latency_us, link.dark_us, link.duplex, link.local
            )


def _labels(columns: Ints) -> Ints:
    """The same number for equal columns."""
    return (
        columns[0]
        if len(columns) == 1
        else np.unique(columns, axis=1, return_inverse=True)[1].ravel()
    )


def _require_paths(task: Task, nodes: Ints) -> None:
    if any(slot.is_whole for slot in task.slots):
        return
    island, before = np.arange(task.positions), np.empty(0, int)
    while not np.array_equal(island, before):
        before = island.copy()
        for slot in task.slots:
            lowest = np.full(task.positions + 1, task.positions)
            np.minimum.at(lowest, slot.part, island)
            island = np.where(slot.part < 0, island, lowest[slot.part])
    source, destination = (
        task.listed[:2] if task.listed else (island * 0, np.arange(task.positions))
    )
    for pair in np.flatnonzero(island[source] != island[destination])[:1]:
        raise InputError(
            f"groups: no path joins node {nodes[source[pair]]} to node {nodes[destination[pair]]} "
            "within their group; attach both to a working switch, or add nodes that link them"
        )
