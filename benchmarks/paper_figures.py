"""Redraw the SWOT paper's comparisons from our results, beside its published points."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from tqdm import tqdm

from swot.optimizer.reports.figures import COLOURS
from swot.optimizer.reports.sweep_plot import time_axis

from .measuring import print_table, timed_solve
from .paper.cases import Case, Figures, published

_REDUCE_SCATTER = Case("reduce_scatter", "halving_doubling", 256, 4, 32)
_ALLREDUCE = Case("allreduce", "halving_doubling", 256, 4, 32)
_PAIRWISE = Case("alltoall", "pairwise", 256, 4, 32)
_BRUCK = Case("alltoall", "bruck", 256, 4, 32)
_THREE = (_ALLREDUCE, _PAIRWISE, _BRUCK)
_POWERS = [2**power for power in range(2, 11)]
_SIZES = [2.0**power for power in range(-3, 10)]

# For each figure: the field on its x axis, that axis's label, and each panel's case and values.
FIGURES = {
    "size": (
        "message_mb",
        "message size (MB)",
        [
            (replace(case, nodes=k + 1 if case is _PAIRWISE else nodes, switches=k), _SIZES)
            for nodes, k in ((16, 4), (256, 8))
            for case in (_REDUCE_SCATTER, *_THREE)
        ],
    ),
    "nodes": (
        "nodes",
        "nodes",
        [(_ALLREDUCE, _POWERS), (_PAIRWISE, [*range(5, 15), 32]), (_BRUCK, _POWERS)],
    ),
    "switches": (
        "switches",
        "switches, sharing a node's 800 Gbps",
        [(case, [1, 2, 4, 8, 16]) for case in _THREE],
    ),
    "reconfiguration": (
        "reconfiguration_us",
        "reconfiguration delay (us)",
        [
            (case, [2, 20, 200, 2000, 20_000])
            for case in (*(replace(each, message_mb=128) for each in _THREE[:2]), _BRUCK)
        ],
    ),
}
_STYLES = {
    "strawman": ("--", "#999999"),
    "one-shot": ("-.", "#999999"),
    "ideal": (":", "#999999"),
    "swot, same algorithm": (".-", COLOURS[0]),
    "swot, auto": (".-", COLOURS[2]),
    "published": ("o", COLOURS[3]),
    "authors' code, rerun": ("x", COLOURS[1]),
}


@cache
def _times(case: Case, figures: Figures) -> dict[str, float | None]:
    named, auto = timed_solve(case.job())[0], timed_solve(case.job("auto"))[0]
    baselines = named.baselines
    times = (
        *(baselines.strawman_us, baselines.one_shot_us, baselines.ideal_us),
        *(named.completion_time_us, auto.completion_time_us),
        *(figures.published_us, figures.rerun_us),
    )
    return dict(zip(_STYLES, times, strict=True))


def _draw(axes: Axes, values: Sequence[float], times: list[dict[str, float | None]]) -> None:
    for name, (style, colour) in _STYLES.items():
        line = [point[name] or math.nan for point in times]
        axes.plot(values, line, style, color=colour, label=name, markerfacecolor="none")
    axes.set_xscale("log")
    ticks = values[:: math.ceil(len(values) / 7)]
    axes.set_xticks(ticks, [f"{value:g}" for value in ticks])
    axes.set_xticks([], minor=True)
    time_axis(axes)


def _title(case: Case, varied: str) -> str:
    settings = {
        "nodes": f"{case.nodes} nodes",
        "switches": f"{case.switches} switches",
        "message_mb": f"{case.message_mb:g} MB",
    }
    fixed = ", ".join(text for field, text in settings.items() if field != varied)
    return f"{case.kind}, {case.algorithm}\n{fixed}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=FIGURES)
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out"))
    parser.add_argument("--format", choices=("png", "svg", "pdf"), default="png")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    known = published()
    for name in [options.only] if options.only else FIGURES:
        field, label, panels = FIGURES[name]
        columns = min(len(panels), 4)
        rows = len(panels) // columns
        figure = Figure(figsize=(4 * columns, 3.6 * rows + 0.4), layout="constrained")
        table = []
        for place, (base, values) in enumerate(tqdm(panels, name, leave=False, disable=None)):
            cases = [replace(base, **{field: value}) for value in values]
            times = [_times(case, known.get(case, Figures())) for case in cases]
            axes = figure.add_subplot(rows, columns, place + 1, xlabel=label)
            axes.set_title(_title(base, field), size=10)
            _draw(axes, values, times)
            for case, point in zip(cases, times, strict=True):
                table.append([case.name, *(f"{us:.1f}" if us else "" for us in point.values())])
        handles, names = axes.get_legend_handles_labels()
        figure.legend(handles, names, loc="outside lower center", ncols=7, frameon=False)
        path = options.out / f"paper_{name}.{options.format}"
        figure.savefig(path, dpi=110)
        print_table(f"Time in us against {label}: {path}", ("Case", *_STYLES), table)


if __name__ == "__main__":
    main()
