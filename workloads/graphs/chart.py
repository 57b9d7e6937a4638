"""A plan beside its peers, as bars."""

from collections.abc import Mapping
from pathlib import Path

from ...models.errors import InputError
from ...models.storage import AnyPath, naming, replacing

OURS, THEIRS = "#1f6fb2", "#9aa3ab"


def check_chart_path(path: AnyPath) -> None:
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")


def save_bars(path: AnyPath, title: str, panels: Mapping[str, Mapping[str, float]]) -> None:
    """A panel for each axis label. The first bar of each is the plan's."""
    from matplotlib.figure import Figure

    check_chart_path(path)
    figure = Figure(figsize=(3 + 4 * len(panels), 3.4), layout="constrained")
    figure.suptitle(title)
    grid = figure.subplots(1, len(panels), squeeze=False)
    for axes, (label, values) in zip(grid[0], panels.items(), strict=True):
        names = [name.replace("_", " ") for name in values]
        bars = axes.barh(names, list(values.values()), color=[OURS] + [THEIRS] * (len(names) - 1))
        axes.bar_label(bars, fmt="{:.4g}", padding=3)
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.set_xlabel(label)
        axes.spines[["top", "right"]].set_visible(False)
    with naming(path), replacing(path) as draft:
        figure.savefig(draft, dpi=130)
