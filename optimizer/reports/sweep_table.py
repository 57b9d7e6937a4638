"""A sweep's outcomes as text and as CSV."""

import csv
import io
import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...models.quantities import format_duration
from ...models.ranges import measure_of
from ...models.sweep import Sweep
from .text import printable, table

if TYPE_CHECKING:
    from ..sweep import Outcome


def magnitudes(path: str, values: Sequence[Any]) -> list[float] | None:
    """The values in their field's unit, if all of them are numbers or quantities."""
    try:
        numbers = [measure_of(path).read(value) for value in values]
        return numbers if all(map(math.isfinite, numbers)) else None
    except (ValueError, OverflowError):
        return None


def shown(path: str, value: Any) -> str:
    if isinstance(value, str) and not measure_of(path).unit:
        return printable(value)
    numbers = magnitudes(path, [value])
    return measure_of(path).show(numbers[0]) if numbers else json.dumps(value)


def sweep_table(sweep: Sweep, outcomes: Sequence["Outcome"]) -> str:
    times = {"completion_time_us": "Time", "exposed_us": "Exposed", "lower_bound_us": "Bound"}
    single = len(sweep.job.collectives) == 1
    if single:
        del times["exposed_us"]
    times |= {"one_shot_us": "One-shot", "strawman_us": "Strawman"}
    rows = [[*sweep.vary, *times.values(), "Algorithm" if single else "Gap"]]
    last = "{algorithm}" if single else "{gap:.1%}"  # an iteration has many algorithms
    for outcome in outcomes:
        figures = [outcome.figures.get(name) for name in times]
        cause = outcome.error and "not solved: " + "; ".join(outcome.error.splitlines())
        rows.append(
            [
                *(shown(path, value) for path, value in outcome.values.items()),
                *("-" if time_us is None else format_duration(time_us) for time_us in figures),
                printable(cause or last.format_map(outcome.figures)),
            ]
        )
    return table(rows, ">" * (len(rows[0]) - 1) + "<")


def sweep_csv(sweep: Sweep, outcomes: Sequence["Outcome"]) -> str:
    """Quantities are written as numbers, with their unit in the column's name."""
    columns: dict[str, Sequence[Any]] = {}
    for path in sweep.vary:
        values = [outcome.values[path] for outcome in outcomes]
        unit = measure_of(path).unit
        numbers = magnitudes(path, values) if unit else None
        columns[f"{path}_{unit}" if numbers else path] = numbers or values
    for name in dict.fromkeys(name for outcome in outcomes for name in outcome.figures):
        columns[name] = [outcome.figures.get(name) for outcome in outcomes]
    if sweep.held_fixed:
        columns["held_fixed"] = [sweep.held_fixed] * len(outcomes)
    columns["error"] = [outcome.error for outcome in outcomes]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*(map(_cell, column) for column in columns.values()), strict=True))
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, list | dict):
        return json.dumps(value)
    # A spreadsheet would run text that begins like a formula.
    return f"'{value}" if isinstance(value, str) and value[:1] in tuple("=+-@\t\r") else value
