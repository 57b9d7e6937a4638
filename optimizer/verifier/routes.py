"""Follow every parcel from its source to its destination."""

import numpy as np

from ...models.base import Ints
from ...models.circuit import IDLE
from ...models.collective import Collective
from ...models.flows import NO_HOP, Routes
from ..arrays import sums_by
from .loads import Loads
from .reading import Hops
from .rules import require

_LONGEST_PATH = 16_384


def walk(flow: Routes, hops: Hops) -> tuple[Ints, Ints, Ints]:
    """Returns the parcels, their paths, and where each is before and after each of its hops."""
    parcels, paths = flow.parcels.unpack().astype(np.int64), flow.paths.unpack()
    require(
        parcels.ndim == paths.ndim == 2 and parcels.shape == (len(paths), 3) and paths.size,
        "there is not one path for each parcel",
    )
    require(paths.shape[1] <= _LONGEST_PATH, "a path is too long")
    require(
        parcels.min() >= 0 and parcels[:, :2].max() < hops.positions and parcels.max() < 2**47,
        "a parcel's positions or size are out of range",
    )
    hops.require_known(paths)
    places = np.empty((len(paths), paths.shape[1] + 1), np.int16)
    places[:, 0] = parcels[:, 0]
    arrived_us = np.zeros(len(paths))
    for depth, hop in enumerate(paths.T):
        moving = hop != NO_HOP
        in_time = (arrived_us <= hops.start_us[hop]) | ~moving
        require(in_time.all(), "a parcel is sent on before it has arrived")
        place = np.where(moving, hops.receiver(hop, places[:, depth]), places[:, depth])
        require((place != IDLE).all(), "a parcel takes a hop that its node is not part of")
        places[:, depth + 1] = place
        arrived_us = np.where(moving, hops.end_us[hop], np.inf)
    return parcels, paths, places


def check_routes(flow: Routes, hops: Hops, collective: Collective, group: int) -> None:
    kind, positions = collective.kind, hops.positions
    require(kind in ("alltoall", "alltoallv", "sendrecv"), f"routes do not make up {kind}")
    parcels, paths, places = walk(flow, hops)
    source, destination, elements = parcels.T
    require(np.array_equal(places[:, -1], destination), "a parcel misses its destination")
    require((source != destination).all(), "a parcel is sent to its own source")
    require(elements.sum(dtype=float) < 2**62, "the parcels are too large")
    parcel, depth = np.nonzero(paths != NO_HOP)
    hop = paths[parcel, depth].astype(np.int64)
    if flow.symmetry:
        require(kind == "alltoall", f"{kind} has no symmetry")
        hops.require_symmetric(flow.symmetry)
        block, larger_blocks = divmod(collective.elements, positions)
        require(
            not destination.any()
            and len(np.unique(source)) == positions - 1
            and (sums_by(source, elements, positions)[1:] == block).all(),
            "the parcels do not add up to one block from each position",
        )
        last_of_source = len(source) - 1 - np.unique(source[::-1], return_index=True)[1]
        # The extra elements of a hop: at worst its sender's fullest destinations are the larger.
        is_last = np.isin(parcel, last_of_source)
        piles, sizes = np.unique(
            (hop * positions + places[parcel, depth])[is_last], return_counts=True
        )
        fullest = np.zeros(len(hops), np.int64)
        np.maximum.at(fullest, piles // positions, sizes)
        extra = np.minimum(sums_by(piles // positions, sizes, len(hops)), fullest * larger_blocks)
        hops.require_room(sums_by(hop, elements[parcel], len(hops)) + extra)
    else:
        pairs, pair_of = np.unique(source * positions + destination, return_inverse=True)
        carried = sums_by(pair_of, elements, len(pairs))
        wanted, wanted_pairs = _demand(collective, group, positions, pairs)
        require(
            np.array_equal(carried, wanted) and np.count_nonzero(carried) == wanted_pairs,
            "the parcels do not add up to what each position must send each other",
        )
        loads = Loads(hops)
        loads.add(hop, places[parcel, depth], elements[parcel])
        loads.require_room()


def _demand(collective: Collective, group: int, positions: int, pairs: Ints) -> tuple[Ints, int]:
    """The elements that these pairs must exchange, and how many pairs in all exchange any."""
    if collective.kind == "sendrecv":
        asked = [a * positions + b for a, b in collective.pairs or ()]
        return collective.elements * np.isin(pairs, asked), len(asked) if collective.size else 0
    if collective.kind == "alltoallv":
        matrix = np.array(collective.matrix_of(group)) // collective.element_bytes
        np.fill_diagonal(matrix, 0)
        return matrix.ravel()[pairs], int(np.count_nonzero(matrix))
    block, larger_blocks = divmod(collective.elements, positions)
    receivers = positions if block else larger_blocks
    return block + (pairs % positions < larger_blocks), receivers * (positions - 1)
