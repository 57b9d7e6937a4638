"""GraphSAGE with and without the loader: python -m benchmarks.pacer_training FOLDER

The folder has LastFM Asia's edges and labels. One part trains. A remote fetch sleeps for as
long as its bytes would take on the stated link.
"""

import argparse
import os
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import torch

from swot.models.base import Floats, Ints
from swot.workloads import pacer
from swot.workloads.pacer.sage import GraphSage, train

from .measuring import print_machine, print_table

STEPS, REPEATS, FEATURES = 60, 5, 256
LINKS_GBPS = (1, 10, float("inf"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print_machine()
    print(f"{len(os.sched_getaffinity(0))} of them in use.")
    torch.set_num_threads(1)
    edges = pacer.read_edges(folder / "lastfm_asia_edges.csv")
    labels = torch.tensor(
        pd.read_csv(folder / "lastfm_asia_labels.csv").sort_values("id")["target"]
    )
    classes, rng = int(labels.max()) + 1, np.random.default_rng(0)
    features = rng.standard_normal((len(labels), FEATURES), np.float32)
    features += 0.1 * rng.standard_normal((classes, FEATURES), np.float32)[labels.numpy()]
    plan = pacer.plan(edges, pacer.Settings(parts=8, train_share=0.5, features=FEATURES))
    shards = pacer.Shards(features, plan.partition.owners)

    def timed(minibatches: Iterator[pacer.Minibatch]) -> tuple[list[float], float]:
        torch.manual_seed(0)
        model, began = GraphSage([FEATURES, 64, 64, classes]), time.perf_counter()
        return train(model, minibatches, labels), (time.perf_counter() - began) / STEPS

    samples = islice(plan.task.samples(plan.partition.trainers, 0), STEPS)
    expected, _ = timed(pacer.Minibatch(s, torch.from_numpy(features[s.vertices])) for s in samples)
    print(f"Without the loader, the loss goes from {expected[0]:.3f} to {expected[-1]:.3f}.")

    def row(gbps: float) -> list[object]:
        def fetch(owner: int, vertices: Ints) -> Floats:
            rows = shards.fetch(owner, vertices)
            if owner != 0 and gbps < float("inf"):
                time.sleep(rows.nbytes * 8 / (gbps * 1e9))
            return rows

        seconds: dict[bool, list[float]] = {False: [], True: []}
        same = True
        for prefetch in (False, True) * REPEATS:
            loader = pacer.Loader(plan, 0, fetch, to_device=torch.from_numpy, prefetch=prefetch)
            losses, step_s = timed(loader.take(STEPS))
            seconds[prefetch].append(step_s)
            same &= losses == expected
        serial, pipelined = median(seconds[False]), median(seconds[True])
        times = f"{1e3 * serial:.1f}", f"{1e3 * pipelined:.1f}", f"{serial / pipelined:.2f}x"
        return [gbps, *times, same]

    header = ["link (Gbps)", "serial (ms)", "pipelined (ms)", "gain", "identical losses"]
    print_table("Time of a step", header, map(row, LINKS_GBPS))


if __name__ == "__main__":
    main()
