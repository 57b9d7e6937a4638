"""Bytes and simulated stall for batches of 1 to 64, beside the peers, with each technique's share.

python -m benchmarks.litemoe_replay --data FOLDER [--tolerance 0.1]
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from swot.workloads import litemoe
from swot.workloads.litemoe.trace import join

from .measuring import print_table

BATCHES = (1, 2, 4, 8, 16, 32, 64)
COLUMNS = ("on_demand", "lru", "lru_prefetch", "belady")
STEPS = ("+ eviction", "+ prefetch", "+ reordering", "+ selection")
Runs = dict[str, litemoe.Report]


def without_shared_prefix(trace: litemoe.Trace) -> litemoe.Trace:
    """The requests of a task begin alike, which would flatter every predictor."""
    shortest = min(len(request.generated) for request in trace.requests)
    starts = np.array([request.generated[:shortest] for request in trace.requests])
    first_layer = np.sort(trace.experts[starts, 0])
    alike = (first_layer == first_layer[0]).all(axis=2).mean(axis=0) > 0.5
    shared = int(np.argmin(alike))
    print(f"{trace.tasks[0]}: leaving out the first {shared} tokens of each request")
    requests = [replace(each, generated=each.generated[shared:]) for each in trace.requests]
    return replace(trace, requests=tuple(requests))


def rows(runs: Runs, field: str, unit: float) -> Iterator[list[str]]:
    for name, report in runs.items():
        values = {key: getattr(cost, field) for key, cost in report.rows().items()}
        peer = values["lru_prefetch"]
        yield [
            name,
            *(f"{values[key] / report.tokens / unit:.3g}" for key in (*COLUMNS, *STEPS)),
            f"{values['+ reordering'] / peer:.0%}",
            f"{values['+ selection'] / peer:.0%}",
        ]


def show(title: str, first: str, runs: Runs) -> None:
    header = [first, *COLUMNS, *STEPS, "exact", "selective"]
    print_table(f"{title}: GB per token", header, rows(runs, "bytes", 1e9))
    print_table(f"{title}: simulated stall, ms per token", header, rows(runs, "stall_us", 1e3))
    print("\nMean gate weight lost:", *(f"{run.mean_lost_weight:.1%}" for run in runs.values()))


def draw(runs: Runs, path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    names = {name: name for name in COLUMNS}
    names |= {"+ reordering": "litemoe, exact", "+ selection": "litemoe, selective"}
    panels = (("bytes", "bytes loaded"), ("stall_us", "simulated stall"))
    for axes, (field, label) in zip(figure.subplots(1, 2), panels, strict=True):
        for name, shown in names.items():
            shares = [
                100 * getattr(run.rows()[name], field) / getattr(run.peers["lru_prefetch"], field)
                for run in runs.values()
            ]
            axes.plot(list(runs), shares, "o--" if name in COLUMNS else "o-", label=shown)
        axes.set(xlabel="batch", ylabel=f"{label}, % of lru_prefetch", ylim=0)
    axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public traces")
    parser.add_argument("--tolerance", default="0.1")
    parser.add_argument("--memory", default="25%")
    options = parser.parse_args()
    start = time.process_time()

    def run(trace: litemoe.Trace, batch: int, lengths: list | None = None) -> litemoe.Report:
        settings = litemoe.Settings(memory=options.memory, tolerance=options.tolerance, batch=batch)
        return litemoe.plan(trace, settings, lengths=lengths, most_lengths=128, techniques=True)

    tasks = [litemoe.load_trace(path) for path in sorted(options.data.glob("esft_*.npz"))]
    if not tasks:
        parser.error(f"there is no esft_*.npz in {options.data}")
    mixed = join([without_shared_prefix(task) for task in tasks])
    runs = {str(batch): run(mixed, batch) for batch in BATCHES}
    show("ESFT, both tasks mixed", "batch", runs)
    draw(runs, Path("benchmarks/out/litemoe_replay.png"))

    others = {
        path.name.split(".")[0]: run(litemoe.load_trace(path), 1)
        for path in sorted(options.data.glob("*.route.csv"))
    }
    for path in sorted(options.data.glob("AzureLLMInferenceTrace_*.csv")):
        name = f"Azure {path.stem.split('_')[-1]}, batch 16"
        others[name] = run(mixed, 16, litemoe.load_lengths(path))
    show("Single requests, unfitted; ESFT routes at Azure's lengths", "trace", others)
    print(f"\nTook {time.process_time() - start:.0f} s of processor time.")


if __name__ == "__main__":
    main()
