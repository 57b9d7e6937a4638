"""Time against a sweep's first field, with a line for each choice of the others."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ...models.quantities import duration_unit
from ...models.sweep import Sweep
from .figures import COLOURS, literal, render
from .sweep_table import magnitudes, shown

if TYPE_CHECKING:
    from ..sweep import Outcome

_REFERENCES = {
    "strawman_us": ("strawman", "s--"),
    "one_shot_us": ("one-shot", "^--"),
    "lower_bound_us": ("lower bound", ":"),
}
_MOST_TICKS = 12
_MOST_NAMED_LINES = 24


def sweep_plot(sweep: Sweep, outcomes: Sequence["Outcome"], image_format: str = "svg") -> bytes:
    return render(sweep_figure(sweep, outcomes), image_format)


def sweep_figure(sweep: Sweep, outcomes: Sequence["Outcome"]) -> Figure:
    across, *others = sweep.vary
    values = sweep.vary[across]
    numbers = magnitudes(across, values)
    places = numbers or [float(place) for place in range(len(values))]
    per_value = sweep.count // len(values)
    lines: dict[int, list[Outcome]] = {}
    for outcome in sorted(outcomes, key=lambda each: places[each.position // per_value]):
        lines.setdefault(outcome.position % per_value, []).append(outcome)

    figure = Figure(figsize=(12 if others else 9, 5.5), layout="constrained")
    axes = figure.add_subplot()

    def draw(line: list["Outcome"], name: str, style: str, label: str, colour: str) -> None:
        times = [outcome.figures.get(name) or math.nan for outcome in line]
        if not all(map(math.isnan, times)):
            xs = [places[outcome.position // per_value] for outcome in line]
            style = style if numbers else style.strip("-:") or "_"
            axes.plot(xs, times, style, label=literal(label), color=colour, markersize=5)

    for index, line in sorted(lines.items()):
        label = ", ".join(f"{path} = {shown(path, line[0].values[path])}" for path in others)
        style = "os^Dv"[index // len(COLOURS) % 5] + "-"
        draw(line, "completion_time_us", style, label or "swot", COLOURS[index % len(COLOURS)])
        if per_value == 1:
            for colour, (name, (label, style)) in zip(
                COLOURS[1:], _REFERENCES.items(), strict=False
            ):
                draw(line, name, style, label, colour)

    if numbers and min(numbers) > 0 and max(numbers) >= 16 * min(numbers):
        axes.set_xscale("log")
    every = math.ceil(len(values) / _MOST_TICKS)
    axes.set_xticks(places[::every], [literal(shown(across, value)) for value in values[::every]])
    axes.set_xticks([], minor=True)
    axes.set(xlabel=across, ylabel="completion time")
    time_axis(axes)
    unsolved = sum(outcome.error is not None for outcome in outcomes)
    notes = [sweep.held_fixed_note, unsolved and f"{unsolved} of the points could not be solved."]
    axes.set_title("\n".join(note for note in notes if note), loc="left", size=10)
    if 0 < len(axes.lines) <= _MOST_NAMED_LINES:
        figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def time_axis(axes: Axes) -> None:
    """Mark the y axis in units of time, on a log scale where the times lie far apart."""
    low, high = axes.dataLim.intervaly
    if axes.lines and low > 0 and high > 8 * low:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_ylim(bottom=0)
    unit, scale = duration_unit(high)
    axes.yaxis.set_major_formatter(lambda time_us, _: f"{time_us / scale:g} {unit}")
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
