"""DGT's bytes and simulated time beside its peers'.

python -m benchmarks.dgt_traffic FOLDER | GRAPH...
"""

import time
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from swot.models.fabric import Fabric
from swot.workloads import dgt
from swot.workloads.dgt.launch import checked_run
from swot.workloads.dgt.planner import few_windows, quickest
from swot.workloads.graphs.cluster import DEFAULT_FABRIC

from .measuring import print_table
from .pacer_traffic import OUT, given_graphs

GRAPHS = ["collegemsg.csv", "twitter_tennis_rg17.csv", "pubmed_citations.csv"]
FABRICS = {
    "default": DEFAULT_FABRIC,
    "slow": {"switches": 4, "bandwidth": "1 Gbps", "reconfiguration": "10 us"},
}
PEERS = ["by_vertex", "by_snapshot", "by_snapshot_shuffled"]
CASE = ["graph", "snapshots", "parts"]


def one_case(edges: dgt.Edges, settings: dgt.Settings) -> dict[str, float]:
    began = time.process_time()
    plan = dgt.plan(edges, settings)
    row = {
        "snapshots": plan.placement.timeline.snapshot_count,
        "plan_s": time.process_time() - began,
    }
    row["dgt"], row["deviation"] = checked_run(plan.placement, processes=False)
    row |= {name: peer.bytes for name, peer in plan.peers.items()}
    row["helped"] = min(replace(peer, partial_sums=True).bytes for peer in plan.peers.values())
    row["imbalance"] = max(each.imbalance for each in (plan.placement, *plan.peers.values()))
    candidates = plan.candidates + few_windows(plan.placement.timeline)
    for name, fields in FABRICS.items():
        fabric = Fabric.model_validate({"nodes": settings.parts, **fields})
        timed = quickest(candidates, fabric)
        for label, each in ({"dgt": plan.placement, "timed": timed} | plan.peers).items():
            row[f"{name} {label}"] = dgt.iteration_us(each, fabric)
        row[f"{name} serial"] = dgt.iteration_us(plan.placement, fabric, overlap=False)
        row[f"{name} timed bytes"] = timed.bytes
    return row


def spread(ratios: pd.Series) -> str:
    return f"{np.exp(np.log(ratios).mean()):.3f} ({ratios.min():.2f} to {ratios.max():.2f})"


def report(cases: pd.DataFrame) -> None:
    better = cases[PEERS].min(axis=1)
    table = (cases[[*PEERS, "dgt"]] / 1e6).assign(ratio=cases["dgt"] / better).round(2)
    table = cases[CASE].join(table)
    print_table("MB in an iteration", list(table), table.itertuples(index=False))
    against = {"the better peer": better, "the better peer with partial sums": cases["helped"]}
    against |= {name: cases[name] for name in PEERS}
    rows = [(name, spread(cases["dgt"] / sizes)) for name, sizes in against.items()]
    print_table("Bytes: geometric mean (range)", ["DGT over", "ratio"], rows)

    for fabric in FABRICS:
        least_us = cases[[f"{fabric} {name}" for name in PEERS]].min(axis=1)
        rows = [
            (name, spread(cases[f"{fabric} {name}"] / least_us))
            for name in (*PEERS, "dgt", "serial", "timed")
        ]
        rows.append(("bytes of timed", spread(cases[f"{fabric} timed bytes"] / better)))
        print_table(f"Simulated time on the {fabric} fabric", ["", "over the quickest peer"], rows)
    print("\nAt most:", cases[["imbalance", "deviation", "plan_s"]].max().to_dict())

    figure = Figure(figsize=(8, 5.5), layout="constrained")
    axes = figure.subplots()
    labels = [
        f"{graph}, {count} snapshots, {parts} parts" for graph, count, parts in cases[CASE].values
    ]
    for name, marker in zip([*PEERS, "dgt"], "s^vo", strict=True):
        axes.semilogx(cases[name] / better, labels, marker, label=name.replace("_", " "))
    ticks = [0.5, 1, 2, 4, 8]
    axes.set(xlabel="bytes over the better peer's", xticks=ticks, xticklabels=ticks)
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(OUT / "dgt.png", dpi=110)


def main() -> None:
    rows = []
    for path in given_graphs(GRAPHS):
        edges = dgt.read_edges(path, timed=True)
        for snapshots, parts in product((None, 16), (4, 8, 16)):
            settings = dgt.Settings(parts=parts, snapshots=snapshots)
            rows.append({"graph": path.stem, "parts": parts} | one_case(edges, settings))
    OUT.mkdir(exist_ok=True)
    cases = pd.DataFrame(rows)
    cases.to_csv(OUT / "dgt.csv", index=False)
    report(cases)


if __name__ == "__main__":
    main()
