"""Time and memory to read, plan and save a large graph: python -m benchmarks.pacer_scale [EDGES]"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from swot.workloads import pacer
from swot.workloads.pacer.traffic import static_plan_bytes

from .measuring import print_machine

SETTINGS = pacer.Settings(parts=8, batch_size=1024)


def write_graph(path: Path, edges: int, seed: int = 0) -> None:
    """Ten edges a vertex, power-law degrees, and four edges in five within one of 200 groups."""
    rng, groups = np.random.default_rng(seed), 200
    size = edges // 10 // groups
    rows = int(1.03 * edges)  # some repeat
    group = rng.integers(groups, size=rows)
    other = np.where(rng.random(rows) < 0.8, group, rng.integers(groups, size=rows))
    ids = rng.permutation(groups * size)
    ends = [
        ids[each * size + (size * rng.random(rows) ** 2).astype(int)] for each in (group, other)
    ]
    pd.DataFrame({"source": ends[0], "target": ends[1]}).to_csv(path, index=False)


def plan_file(path: Path) -> None:
    began, cpu_began = time.perf_counter(), time.process_time()
    plan = pacer.plan(pacer.read_edges(path), SETTINGS)
    plan.save(path.with_suffix(".npz"))
    wall_s, cpu_s = time.perf_counter() - began, time.process_time() - cpu_began
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"{plan.task.graph.nnz // 2:,} edges, {plan.task.vertices:,} vertices: "
        f"{wall_s:.0f} s ({cpu_s:.0f} s of CPU), {peak_gb:.2f} GB at the peak",
        flush=True,
    )
    steps = plan.task.steps
    peers = pacer.baselines(plan, steps)
    ours = {"pacer": pacer.measure(plan, steps).bytes, "static": static_plan_bytes(plan, steps)[0]}
    for name, size in (ours | peers).items():
        print(f"{name}: {size / peers['metis_degree_cache']:.3f}")


def main() -> None:
    print_machine()
    edges = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    context = multiprocessing.get_context("spawn")
    # Each in a fresh process, so that the peak is the planner's alone.
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        path = Path(folder) / "edges.csv"
        pool.submit(write_graph, path, edges).result()
        pool.submit(plan_file, path).result()


if __name__ == "__main__":
    main()
