"""A timed edge list as snapshots. An appearance is a vertex in a snapshot where it has edges."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.sparse import csr_array

from ...models.base import Count, Floats, Input, Ints, Position, one_of
from ...models.errors import InputError
from ..graphs.edges import MOST_PARTS, Edges, adjacency

Objective: TypeAlias = Literal["bytes", "time"]
NONE = -1
MOST_SNAPSHOTS = 4096
MOST_SNAPSHOT_EDGES = 10_000_000
_MOST_NATURAL_SNAPSHOTS = 256
_DEFAULT_SNAPSHOTS = 64
Width = Annotated[Count, Field(le=4096)]


class Settings(Input):
    parts: Annotated[Count, Field(ge=2, le=MOST_PARTS)]
    snapshots: Annotated[Count, Field(le=MOST_SNAPSHOTS)] | None = Field(
        None,
        description=f"equal spans of time; without it, one for each distinct time, or "
        f"{_DEFAULT_SNAPSHOTS} if there are more than {_MOST_NATURAL_SNAPSHOTS}",
    )
    edge_life: Count = Field(1, description="snapshots that an edge stays for")
    features: Width = Field(64, description="float32s in an input row")
    hidden: Width = Field(64, description="float32s in an embedding and in the GRU's state")
    layers: Annotated[Count, Field(le=8)] = Field(2, description="GCN layers")
    imbalance: Annotated[float, Field(ge=0.01, le=1)] = Field(
        0.05, description="how far a part's work may exceed the mean, as a share of it"
    )
    tflops: Annotated[float, Field(ge=1e-6)] = Field(
        1.0, description="a part's sustained compute rate, for the job's delays"
    )
    objective: Annotated[Objective, one_of(get_args(Objective))] = Field(
        "bytes", description="what to lessen: bytes or time"
    )
    seed: Position = Field(0, description="of every random choice")

    @property
    def widths(self) -> list[int]:
        """Of each GCN layer's input."""
        return [self.features] + [self.hidden] * (self.layers - 1)

    @property
    def values_per_neighbour(self) -> int:
        """Moved in an iteration for each remote row. The first layer's sums never change."""
        return 2 * sum(self.widths[1:])

    @property
    def values_per_state(self) -> int:
        return 2 * self.hidden

    @property
    def gru_flop(self) -> int:
        return 12 * self.hidden**2


@dataclass(frozen=True)
class Timeline:
    """Appearances, in order of snapshot and then vertex. `graph` joins those of one snapshot."""

    ids: NDArray[Any]
    vertices: Ints
    snapshots: Ints
    graph: csr_array
    settings: Settings

    def __len__(self) -> int:
        return len(self.vertices)

    @property
    def snapshot_count(self) -> int:
        return int(self.snapshots[-1]) + 1

    @cached_property
    def by_vertex(self) -> Ints:
        """The appearances in order of vertex and then snapshot."""
        return np.argsort(self.vertices, kind="stable")

    @cached_property
    def previous(self) -> Ints:
        """The appearance whose state each one takes up, or NONE."""
        earlier, later = self.by_vertex[:-1], self.by_vertex[1:]
        previous = np.full(len(self), NONE)
        previous[later] = np.where(self.vertices[earlier] == self.vertices[later], earlier, NONE)
        return previous

    @cached_property
    def degrees(self) -> Ints:
        return np.asarray(np.diff(self.graph.indptr), np.int64)

    def layer_flop(self, layer: int) -> Ints:
        summed: Ints = (self.degrees + 1) * (layer > 0)
        return np.asarray(2 * self.settings.widths[layer] * (self.settings.hidden + summed))

    @cached_property
    def gcn_flop(self) -> Ints:
        return np.asarray(sum(map(self.layer_flop, range(self.settings.layers))))

    @cached_property
    def flop(self) -> Ints:
        """Of each appearance's forward pass: the load that is balanced."""
        return self.gcn_flop + self.settings.gru_flop

    @cached_property
    def load_bounds(self) -> Floats:
        """The load that comes before each snapshot, and last the whole."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.snapshots, self.flop))])


def cut_into_snapshots(edges: Edges, settings: Settings) -> Timeline:
    if edges.times is None:
        raise InputError("the edges have no times; read them with `timed=True`")
    count, size = _snapshot_numbers(edges.times, settings.snapshots), len(edges.ids)
    lives = np.minimum(settings.edge_life, count.max() + 1 - count)
    if lives.sum() > MOST_SNAPSHOT_EDGES:
        raise InputError(
            f"{'edge_life' if settings.edge_life > 1 else 'edges'}: the snapshots would hold "
            f"{lives.sum():,} edges, above the limit of {MOST_SNAPSHOT_EDGES:,}"
        )
    edge = np.repeat(np.arange(len(lives)), lives)
    snapshot = count[edge] + np.arange(len(edge)) - (np.cumsum(lives) - lives)[edge]
    ends = [snapshot * size + end[edge] for end in (edges.sources, edges.targets)]
    keys, numbers = np.unique(np.concatenate(ends), return_inverse=True)
    if (vertices := len(np.unique(keys % size))) < settings.parts:
        raise InputError(f"parts: {vertices} vertices cannot fill {settings.parts} parts")
    graph = adjacency(numbers[: len(edge)], numbers[len(edge) :], len(keys))
    return Timeline(edges.ids, keys % size, keys // size, graph, settings)


def _snapshot_numbers(times: Floats, snapshots: int | None) -> Ints:
    distinct, ranks = np.unique(times, return_inverse=True)
    if len(distinct) == 1 or (snapshots is None and len(distinct) <= _MOST_NATURAL_SNAPSHOTS):
        return ranks
    count = snapshots or _DEFAULT_SNAPSHOTS
    first, last = distinct[[0, -1]] / 2  # halved, so that no span overflows
    spans = (times / 2 - first) * (count / (last - first))
    return np.asarray(np.minimum(count - 1, spans + 1e-9), np.int64)  # a border stays one
