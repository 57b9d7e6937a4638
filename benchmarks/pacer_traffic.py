"""Pacer's remote bytes beside its peers': python -m benchmarks.pacer_traffic FOLDER | GRAPH...

Each figure is a share of METIS with a degree cache, on minibatches that no planner has seen.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from swot.workloads import pacer
from swot.workloads.pacer.frequencies import by_formula
from swot.workloads.pacer.traffic import static_plan_bytes

from .measuring import print_table

GRAPHS = ["lastfm_asia_edges.csv", "wiki_crocodile_edges.csv", "pubmed_citations.csv"]
SAMPLERS = {
    "3 hops": {"fanouts": (15, 10, 5), "train_share": 0.1},
    "2 hops": {"fanouts": (25, 10), "train_share": 0.5},
}
PARTS, CACHES = (4, 8, 16), (0.01, 0.05, 0.2)
PEERS = ["no cache", "degree", "pre-sampled", "SALIENT++", "hindsight"]
SHARES = [*PEERS, "Pacer static", "Pacer hindsight", "SALIENT++, our loader", "Pacer"]
OUT = Path(__file__).parent / "out"


def one_case(edges: pacer.Edges, settings: pacer.Settings) -> dict[str, float]:
    plan = pacer.plan(edges, settings)
    formula = by_formula(plan.task, plan.metis.trainers)
    peer_plan = replace(plan, partition=plan.metis, frequencies=formula)
    ours, helped = pacer.measure(plan), pacer.measure(peer_plan)
    sizes = [*pacer.baselines(plan).values(), *static_plan_bytes(plan), helped.bytes, ours.bytes]
    busiest = ours.gathered_rows.max() / helped.gathered_rows.max()
    return dict(zip(SHARES, sizes, strict=True)) | {"busiest": busiest}


def report(cases: pd.DataFrame) -> None:
    counted = cases[cases["degree"] > 0]
    shares = counted[SHARES].div(counted["degree"], axis=0)
    print(f"{len(cases)} cases; a degree cache leaves no traffic in {len(cases) - len(counted)}.")
    # The plain mean: a geometric one would be ruled by the cases where almost nothing moves.
    for key in ("cache", "parts", "graph"):
        means = shares.groupby(counted[key]).mean().round(2)
        print_table(f"Mean by {key}", [key, *SHARES], means.itertuples())
    summary = shares.agg(["mean", "median", "max"]).round(2)
    print_table("All cases", ["", *SHARES], summary.itertuples())
    best_peer = counted[PEERS[:-1]].min(axis=1)
    for name in ("Pacer", "Pacer static"):
        print(
            f"{name}: 40% fewer in {(shares[name] <= 0.6).sum()}; fewer than every peer in "
            f"{(counted[name] < best_peer).sum()}, more in {(counted[name] > best_peer).sum()}; "
            f"fewer than hindsight on METIS in {(counted[name] < counted['hindsight']).sum()}"
        )
    busiest = cases["busiest"]
    print(f"Busiest part's rows over METIS's: mean {busiest.mean():.2f}, most {busiest.max():.2f}")

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    means = shares.groupby(counted["cache"]).mean()
    for name in [*PEERS[1:], "Pacer static", "SALIENT++, our loader", "Pacer"]:
        style = "o-" if name.startswith("Pacer") else ".--"
        axes.plot(100 * np.array(means.index), means[name], style, label=name)
    axes.set(xlabel="each part's cache (% of vertices)", ylim=(0, 1.05), xticks=[1, 5, 20])
    axes.set(ylabel="remote bytes over METIS with a degree cache")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(OUT / "pacer.png", dpi=110)


def given_graphs(public: list[str]) -> list[Path]:
    """The files on the command line; a folder stands for the public graphs in it."""
    parser = argparse.ArgumentParser()
    parser.add_argument("paths", nargs="+", type=Path, help=f"graphs, or the folder of {public}")
    paths = parser.parse_args().paths
    return [path / name for path in paths for name in (public if path.is_dir() else [""])]


def main() -> None:
    rows: list[dict[str, object]] = []
    for path in given_graphs(GRAPHS):
        edges = pacer.read_edges(path)
        for parts, cache in product(PARTS, CACHES):
            sampler = list(SAMPLERS)[len(rows) % len(SAMPLERS)]  # in turn, to halve the run
            # Every case has a seed of its own, and one feature, as shares do not depend on width.
            fields = {"parts": parts, "cache": cache, "features": 1, "seed": 100 + len(rows)}
            settings = pacer.Settings.model_validate(fields | SAMPLERS[sampler])
            rows.append(
                {"graph": path.stem, "sampler": sampler, **fields, **one_case(edges, settings)}
            )
    OUT.mkdir(exist_ok=True)
    cases = pd.DataFrame(rows)
    cases.to_csv(OUT / "pacer.csv", index=False)
    report(cases)


if __name__ == "__main__":
    main()
