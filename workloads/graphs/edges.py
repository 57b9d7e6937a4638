"""A graph as a list of edges."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from ...models.base import Floats, Ints
from ...models.errors import InputError

MOST_EDGES = 200_000_000
MOST_PARTS = 256


@dataclass(frozen=True)
class Edges:
    """Vertices are numbered from 0, and `ids` holds the user's name for each. Rows may repeat."""

    ids: NDArray[Any]
    sources: Ints
    targets: Ints
    times: Floats | None = None

    @classmethod
    def of(
        cls,
        sources: ArrayLike,
        targets: ArrayLike,
        times: ArrayLike | None = None,
        *,
        vertices: int | None = None,
    ) -> Self:
        """From vertex numbers, such as the two rows of PyG's `edge_index`, which are kept."""
        ends = np.asarray(sources), np.asarray(targets)
        when = None if times is None else np.asarray(times, np.float64)
        if any(column is not None and column.shape != (ends[0].size,) for column in (*ends, when)):
            raise InputError("sources, targets and times must be flat arrays of one length")
        if not 0 < ends[0].size <= MOST_EDGES:
            raise InputError(f"a graph must have from 1 to {MOST_EDGES:,} edges")
        if any(end.dtype.kind not in "iu" or end.min() < 0 for end in ends):
            raise InputError("sources and targets must be vertex numbers, from 0 up")
        if when is not None and not np.isfinite(when).all():
            raise InputError("times must be finite numbers")
        needed = int(max(ends[0].max(), ends[1].max())) + 1
        if not needed <= (vertices := vertices or needed) <= MOST_EDGES:
            raise InputError(f"vertices: the edges need {needed:,}; the limit is {MOST_EDGES:,}")
        return cls(np.arange(vertices), ends[0].astype(np.int32), ends[1].astype(np.int32), when)


def adjacency(sources: Ints, targets: Ints, vertices: int, directed: bool = False) -> csr_array:
    """Row v marks the vertices that v gathers from, once each and without v itself."""
    kept = sources != targets
    ends = targets[kept].astype(np.int32), sources[kept].astype(np.int32)
    graph = csr_array((np.ones(len(ends[0]), bool), ends), shape=(vertices, vertices))
    return (graph if directed else graph + graph.T).astype(np.float32)
