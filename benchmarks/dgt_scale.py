"""Time and memory to plan a larger dynamic graph: python -m benchmarks.dgt_scale [EDGES]"""

import resource
import sys
import time

import numpy as np

from swot.workloads import dgt


def drifting_groups(edges: int, snapshots: int = 32, groups: int = 64, seed: int = 0) -> dgt.Edges:
    """Nine edges in ten stay within a group, and 5% of vertices change groups in each snapshot."""
    rng, size = np.random.default_rng(seed), edges // 20 // groups
    members, count, ends = np.arange(groups * size), edges // snapshots, []
    for _ in range(snapshots):
        moving = np.flatnonzero(rng.random(len(members)) < 0.05)
        members[moving] = members[rng.permutation(moving)]
        group = rng.integers(groups, size=count)
        other = np.where(rng.random(count) < 0.9, group, rng.integers(groups, size=count))
        places = (size * rng.random((2, count)) ** 2).astype(int)
        ends.append(members[np.stack([group, other]) * size + places])
    sources, targets = np.hstack(ends)
    return dgt.Edges.of(sources, targets, np.repeat(np.arange(snapshots), count))


def main() -> None:
    edges = drifting_groups(int(sys.argv[1]) if len(sys.argv) > 1 else 200_000)
    began = time.process_time()
    plan = dgt.plan(edges, dgt.Settings(parts=8))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    better = min(peer.bytes for peer in plan.peers.values())
    print(
        f"{len(edges.sources):,} edges, {len(plan.placement.timeline):,} appearances: "
        f"{time.process_time() - began:.0f} s of CPU, {peak_gb:.2f} GB at the peak, "
        f"{plan.placement.bytes / better:.2f} of the better peer's bytes"
    )


if __name__ == "__main__":
    main()
