"""Choose the windows, and the partition of each."""

from dataclasses import dataclass, replace

import numpy as np

from ...models.base import Ints
from ...models.fabric import Fabric
from ...models.storage import AnyPath
from ..graphs.archive import save_arrays
from ..graphs.cluster import fabric_for
from ..graphs.edges import Edges
from .nets import place, stars
from .peers import peers
from .pipeline import iteration_us
from .routes import Placement
from .timeline import Objective, Settings, Timeline, cut_into_snapshots

_WINDOW_COUNTS = (1, 2, 4, 16)


@dataclass(frozen=True)
class Plan:
    placement: Placement
    peers: dict[str, Placement]
    candidates: list[Placement]

    def save(self, path: AnyPath) -> None:
        placement, timeline = self.placement, self.placement.timeline
        save_arrays(
            path,
            timeline.ids,
            vertices=timeline.vertices,
            snapshots=timeline.snapshots,
            gcn_parts=placement.owners,
            gru_parts=placement.keepers,
            gru_phases=placement.phases,
            windows=placement.windows,
        )


def plan(edges: Edges, settings: Settings, fabric: Fabric | None = None) -> Plan:
    """The peers are among the candidates, so the plan never loses to one on its objective."""
    fabric = fabric_for(settings.parts, fabric)
    timeline = cut_into_snapshots(edges, settings)
    usual = peers(timeline)
    candidates = [replace(peer, partial_sums=True) for peer in usual.values()]
    candidates += _searched(timeline, usual["by_snapshot"].owners)
    candidates += usual.values()
    return Plan(choose(candidates, settings.objective, fabric), usual, candidates)


def choose(candidates: list[Placement], objective: Objective, fabric: Fabric) -> Placement:
    least_excess = min(candidate.excess for candidate in candidates)
    balanced = [candidate for candidate in candidates if candidate.excess == least_excess]
    if objective == "time":
        return min(balanced, key=lambda each: (iteration_us(each, fabric), each.bytes))
    return min(balanced, key=lambda each: (each.bytes, len(each.handovers)))


def _searched(timeline: Timeline, by_snapshot: Ints) -> list[Placement]:
    nets = stars(timeline)

    def placed(windows: Ints, start: Ints | None = None, hasty: bool = False) -> Placement:
        owners = place(timeline, windows, nets, 2, start, hasty=hasty)
        return Placement(timeline, owners, owners, partial_sums=True)

    # With a window for each snapshot, the partitioner itself decides where a vertex moves.
    free = np.arange(timeline.snapshot_count)
    found = [placed(free), placed(free, by_snapshot)]
    found += [
        placed(_equal_windows(timeline, count), hasty=True)
        for count in _WINDOW_COUNTS
        if count < timeline.snapshot_count
    ]
    best = min(found, key=lambda each: (each.excess, each.bytes))
    return [*found, placed(free, best.owners)]


def _equal_windows(timeline: Timeline, count: int) -> Ints:
    """The first snapshots of windows of about equal load."""
    bounds = timeline.load_bounds
    ideal = np.linspace(0, bounds[-1], count, endpoint=False)
    return np.unique(np.abs(bounds[:-1] - ideal[:, None]).argmin(axis=1))
