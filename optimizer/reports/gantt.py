"""A Gantt chart of a schedule: a row for each switch, under one for the collectives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ...models.base import Floats
from ...models.errors import InputError
from ...models.quantities import duration_unit, format_duration
from ...models.schedule import Event, Schedule
from .figures import COLOURS, literal, render
from .text import grouping, headline
from .tracks import Phase, lanes, phases, tracks

_DARK, _COMPUTE, _IDLE = "#4a4a4a", "#cfcfcf", "#ffffff"
_BAR_HEIGHT = 0.8
_COLUMNS = 600
# Past these, bars are too thin to see and slow to draw, so rows show shares of time instead.
_MOST_BARS_IN_A_ROW, _MOST_BARS = 500, 20_000
_MOST_ROW_NAMES = 40


@dataclass(frozen=True)
class _Row:
    name: str
    spans: Sequence[Event] | Sequence[Phase]
    colours: list[str]


def gantt(
    schedule: Schedule, image_format: str = "svg", window_us: tuple[float, float] | None = None
) -> bytes:
    """The chart as SVG, PNG or PDF, of the whole schedule or of a window of time."""
    return render(gantt_figure(schedule, window_us), image_format)


def gantt_figure(schedule: Schedule, window_us: tuple[float, float] | None = None) -> Figure:
    took = schedule.completion_time_us
    first, last = window = window_us or (0.0, took or 1.0)
    if window_us and not first < min(last, took):
        raise InputError(f"the window holds none of the schedule, 0 to {format_duration(took)}")
    visible = [
        (name, [event for event in events if event.end_us > first and event.start_us < last])
        for name, events in tracks(schedule)
    ]
    counts = [len(events) for _, events in visible]
    dense = max(counts) > _MOST_BARS_IN_A_ROW or sum(counts) > _MOST_BARS
    rows, legend = _coloured_rows(schedule, visible, window, dense)

    height = min(1.7 + 0.36 * len(rows), 11)
    figure = Figure(figsize=(12, height), layout="constrained")
    axes = figure.add_subplot()
    if dense:
        _draw_shares(axes, rows, window)
    else:
        _draw_bars(axes, rows, window, row_inches=(height - 1.7) / len(rows))
    _label_axes(axes, [row.name for row in rows], window, dense)
    axes.set_title(literal(f"{headline(schedule.job)}: {format_duration(took)}"), loc="left")
    used = {colour for row in rows for colour in row.colours}
    handles = [Patch(color=colour, label=name) for name, colour in legend.items() if colour in used]
    if handles:
        columns = 120 // (8 + max(map(len, legend)))
        figure.legend(handles=handles, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _coloured_rows(
    schedule: Schedule,
    visible: list[tuple[str, list[Event]]],
    window: tuple[float, float],
    dense: bool,
) -> tuple[list[_Row], dict[str, str]]:
    """One collective is coloured by circuit, and several by their kind and groups."""
    collectives = schedule.job.collectives
    if len(collectives) == 1 and not dense:
        circuits = range(len(schedule.circuits))
        legend = {f"circuit {n}": COLOURS[n] for n in circuits[: len(COLOURS)]}
        if len(circuits) > len(COLOURS):
            legend = {"sending (colours tell circuits apart)": COLOURS[0]}
        of_step = [COLOURS[step.circuit % len(COLOURS)] for step in schedule.steps]
        of_collective = [COLOURS[0]]
    else:
        names = [each.kind + grouping(each) for each in collectives]
        if len(set(names)) > len(COLOURS):
            names = [each.kind for each in collectives]
        sorts = dict.fromkeys(name for name in names if name != "compute")
        legend = dict(zip(sorts, COLOURS, strict=False))
        of_collective = [legend.get(name, _COMPUTE) for name in names]
        of_step = [of_collective[step.collective] for step in schedule.steps]
    rows = []
    spans = [span for span in phases(schedule) if window[0] < span.end_us]
    spans = [span for span in spans if span.start_us < window[1]]
    if compute := [span for span in spans if span.computing]:
        rows.append(_Row("compute", compute, [_COMPUTE] * len(compute)))
    if len(collectives) > 1:
        running = [span for span in spans if not span.computing]
        rows.append(_Row("collectives", running, [of_collective[s.collective] for s in running]))
    for name, events in visible:
        colours = [of_step[event.step] if event.type == "transmit" else _DARK for event in events]
        rows.append(_Row(name, events, colours))
    return rows, legend | {"reconfiguring": _DARK, "compute": _COMPUTE}


def _draw_bars(
    axes: Axes, rows: list[_Row], window: tuple[float, float], row_inches: float
) -> None:
    width = window[1] - window[0]
    boxes, edges = [], []
    for place, row in enumerate(rows):
        lane_of = lanes(row.spans)
        height = _BAR_HEIGHT / (max(lane_of, default=0) + 1)
        roomy = height * row_inches > 0.14
        for index, lane in enumerate(lane_of):
            span = row.spans[index]
            start, end = max(span.start_us, window[0]), min(span.end_us, window[1])
            top = place - _BAR_HEIGHT / 2 + lane * height
            boxes.append([(start, top), (end, top), (end, top + height), (start, top + height)])
            share = (end - start) / width
            edges.append(0.5 if share > 0.003 and height * row_inches > 0.03 else 0)
            number = _number(span)
            if roomy and number and share > 0.004 + 0.007 * len(number):
                middle = (start + end) / 2, top + height / 2
                axes.text(*middle, number, ha="center", va="center", size=7, in_layout=False)
    colours = [colour for row in rows for colour in row.colours]
    axes.add_collection(PolyCollection(boxes, facecolors=colours, edgecolors=_IDLE, lw=edges))


def _number(span: Event | Phase) -> str:
    if isinstance(span, Phase):
        return "" if span.computing else str(span.collective)
    return str(span.step) if span.type == "transmit" else ""


def _draw_shares(axes: Axes, rows: list[_Row], window: tuple[float, float]) -> None:
    """Each column of a row is filled from below with the share of its time spent on each thing."""
    edges = np.linspace(*window, _COLUMNS + 1)
    pixels = max(1200 // len(rows), 2)
    levels = (np.arange(pixels, 0, -1) - 0.5) / pixels
    levels = ((levels - (1 - _BAR_HEIGHT) / 2) / _BAR_HEIGHT)[:, None]
    image = np.ones((len(rows), pixels, _COLUMNS, 3), np.float32)
    for place, row in enumerate(rows):
        times = np.array([(span.start_us, span.end_us) for span in row.spans]).reshape(-1, 2)
        colours = np.array(row.colours)
        order = sorted(set(row.colours), key=lambda colour: (colour == _DARK, colour))
        shares = [_busy_share(times[colours == colour], edges) for colour in order]
        scale, filled = np.maximum(sum(shares), 1), np.zeros(_COLUMNS)
        for colour, share in zip(order, shares, strict=True):
            image[place][(levels >= filled) & (levels < filled + share / scale)] = to_rgb(colour)
            filled += share / scale
    extent = (*window, len(rows) - 0.5, -0.5)
    axes.imshow(image.reshape(-1, _COLUMNS, 3), extent=extent, aspect="auto")


def _busy_share(times: Floats, edges: Floats) -> Floats:
    """The share of each interval that at least one of the spans covers."""
    starts, ends = times[np.argsort(times[:, 0])].T
    ends = np.maximum.accumulate(ends)
    starts[1:] = np.maximum(starts[1:], ends[:-1])
    after = np.cumsum(ends - starts)
    moments = np.column_stack([starts, ends]).ravel()
    busy = np.column_stack([after - (ends - starts), after]).ravel()
    return np.asarray(np.diff(np.interp(edges, moments, busy)) / np.diff(edges))


def _label_axes(axes: Axes, names: list[str], window: tuple[float, float], dense: bool) -> None:
    unit, scale = duration_unit(window[1])
    axes.xaxis.set_major_formatter(lambda time_us, _: f"{time_us / scale:.10g}")
    key = (
        "a row's height is the share of time spent" if dense else "pieces carry their step's number"
    )
    axes.set(xlim=window, ylim=(len(names) - 0.5, -0.5), xlabel=f"time in {unit}; {key}")
    every = math.ceil(len(names) / _MOST_ROW_NAMES)
    places = range(0, len(names), every)
    axes.set_yticks(places, [names[place] for place in places])
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
