"""A schedule's circuits, pieces and hops, indexed for checking it and for deriving its plans."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...models import limits
from ...models.base import Floats, Ints
from ...models.circuit import IDLE
from ...models.collective import Collective, Groups
from ...models.errors import InvalidScheduleError
from ...models.flows import NO_HOP
from ...models.schedule import Movement, Schedule, Transmit
from ...models.symmetry import Symmetry
from ..arrays import inverted
from .rules import at, require

_MOST_PEERS = 4 * limits.TABLE_CELLS


class Piece(NamedTuple):
    switch: int | None
    position: int
    setting: int | None
    event: Transmit


@dataclass(frozen=True)
class Hops:
    """A flow's hops as the steps really carry them, between positions of a group."""

    maps: Ints  # [map, position]: the distinct ways in which hops pair positions
    map_of: Ints
    start_us: Floats
    end_us: Floats
    elements: Ints  # the most that each hop can carry

    @property
    def positions(self) -> int:
        return int(self.maps.shape[1])

    def __len__(self) -> int:
        return len(self.map_of)

    @cached_property
    def _inverse_maps(self) -> Ints:
        return inverted(self.maps)

    def receiver(self, hop: Ints, sender: Ints | int) -> Ints:
        return np.asarray(self.maps[self.map_of[hop], sender])

    def sender(self, hop: Ints, receiver: Ints | int) -> Ints:
        return np.asarray(self._inverse_maps[self.map_of[hop], receiver])

    def require_known(self, hops: Ints) -> None:
        known = hops.min(initial=0) >= NO_HOP and hops.max(initial=NO_HOP) < len(self)
        require(known, "the flow names a hop that no step carries")

    def require_room(self, loads: Ints) -> None:
        for hop in np.flatnonzero(loads > self.elements)[:1]:
            raise InvalidScheduleError(
                f"hop {hop} must carry {loads[hop]} elements, "
                f"but its steps hold {self.elements[hop]}"
            )

    def require_symmetric(self, symmetry: Symmetry) -> None:
        """Each hop must look the same from every position, for one block to stand for all."""
        require(symmetry.order == self.positions, "the symmetry is not of the group's size")
        own = np.arange(self.positions)
        for first in range(0, len(self.maps), 64):
            maps = self.maps[first : first + 64]
            require(
                maps.min() != IDLE and np.array_equal(maps, symmetry.times(own, maps[:, :1])),
                "a circuit lacks the symmetry that the flow relies on",
            )


class Reading:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.nodes = schedule.job.fabric.nodes
        cells = len(schedule.circuits) * self.nodes
        require(cells <= _MOST_PEERS, "there are too many circuits for so many nodes")
        self.peers = [circuit.peer_array(self.nodes) for circuit in schedule.circuits]
        self.pieces: list[list[Piece]] = [[] for _ in schedule.steps]
        for switch, timeline in enumerate(schedule.switches):
            setting = -1 if timeline.initial is None else 0
            for position, event in enumerate(timeline.events):
                if event.type == "transmit":
                    piece = Piece(switch, position, setting, event)
                    at(self.pieces, event.step, "step").append(piece)
                else:
                    setting += 1
        for position, event in enumerate(schedule.local):
            at(self.pieces, event.step, "step").append(Piece(None, position, None, event))
        self.start_us = [min((p.event.start_us for p in own), default=0.0) for own in self.pieces]
        self.end_us = [max((p.event.end_us for p in own), default=0.0) for own in self.pieces]
        self.steps_of: list[list[int]] = [[] for _ in schedule.job.collectives]
        for index, step in enumerate(schedule.steps):
            at(self.peers, step.circuit, "circuit")
            at(self.steps_of, step.collective, "collective").append(index)
        self._members: dict[Groups | None, list[list[int]]] = {}
        self._maps: dict[object, Ints] = {}

    def members(self, collective: Collective) -> list[list[int]]:
        if collective.groups not in self._members:
            self._members[collective.groups] = collective.members(self.nodes)
        return self._members[collective.groups]

    def hops(self, collective: Collective, movement: Movement) -> Hops:
        steps = self.schedule.steps
        distinct: dict[tuple[int, ...], int] = {}
        map_of = [
            distinct.setdefault(tuple(steps[step].circuit for step in hop), len(distinct))
            for hop in movement.hops
        ]
        key = (collective.groups, movement.groups, tuple(distinct))
        if key not in self._maps:
            members = self.members(collective)
            chosen = [at(members, group, "group") for group in movement.groups or ()] or members
            require(len(set(map(len, chosen))) == 1, "groups of different sizes share a flow")
            self._maps[key] = self._position_maps(np.array(chosen), list(distinct))
        room = [min(steps[step].bytes for step in hop) for hop in movement.hops]
        return Hops(
            maps=self._maps[key],
            map_of=np.array(map_of, np.int32),
            start_us=np.array([min(self.start_us[step] for step in hop) for hop in movement.hops]),
            end_us=np.array([max(self.end_us[step] for step in hop) for hop in movement.hops]),
            elements=np.array(room, np.int64) // collective.element_bytes,
        )

    def _position_maps(self, groups: Ints, hops: list[tuple[int, ...]]) -> Ints:
        require(len(hops) * groups.shape[1] <= _MOST_PEERS, "there are too many different hops")
        position = np.full(self.nodes + 1, IDLE, np.int16)
        position[groups] = np.arange(groups.shape[1])
        maps = np.empty((len(hops), groups.shape[1]), np.int16)
        for row, circuits in enumerate(hops):
            peers = self.peers[circuits[0]][groups]
            for circuit in circuits[1:]:
                more = self.peers[circuit][groups]
                require(((peers == IDLE) | (more == IDLE)).all(), "a node sends twice in one hop")
                peers = np.maximum(peers, more)
            maps[row] = first = position[peers[0]]
            require(
                np.array_equal(peers, np.where(first == IDLE, IDLE, groups[:, first])),
                "a hop leaves its group, or differs between the groups of one flow",
            )
            if len(circuits) > 1:
                used = first[first != IDLE]
                require(len(np.unique(used)) == len(used), "a node receives twice in one hop")
        return maps
