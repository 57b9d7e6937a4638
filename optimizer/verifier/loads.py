"""No position sends more on a hop than the hop's steps carry."""

import numpy as np

from ...models.base import Ints
from ..arrays import sums_by
from .reading import Hops

_MOST_PORTS_IN_A_TABLE = 2**25


class Loads:
    """The elements on each port: one position's end of one hop, always the same end."""

    def __init__(self, hops: Hops) -> None:
        self._hops, ports = hops, len(hops) * hops.positions
        # Many hops on many nodes leave most ports unused, so then only the used ones are listed.
        self._table = np.zeros(ports, np.int64) if ports <= _MOST_PORTS_IN_A_TABLE else None
        self._listed: list[tuple[Ints, Ints]] = []

    def add(self, hop: Ints, position: Ints | int, elements: Ints) -> None:
        ports = hop.astype(np.int64) * self._hops.positions + position
        if self._table is None:
            self._listed.append((ports, elements))
        else:
            np.add.at(self._table, ports, elements)

    def require_room(self) -> None:
        hops = self._hops
        if self._table is not None:
            hops.require_room(self._table.reshape(len(hops), -1).max(axis=1))
            return
        ports, elements = map(np.concatenate, zip(*self._listed, strict=True))
        used, port_of = np.unique(ports, return_inverse=True)
        most = np.zeros(len(hops), np.int64)
        np.maximum.at(most, used // hops.positions, sums_by(port_of, elements, len(used)))
        hops.require_room(most)
