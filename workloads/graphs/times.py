"""A column of times, written as numbers or as dates."""

import re
import warnings
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...models.base import Floats
from ...models.errors import InputError

DateOrder: TypeAlias = Literal["day-first", "month-first"]

_DOTTED = r"-?\d{1,3}(?:\.\d{3}){2,}"
_COMMAS = r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?"
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{2,4}\b")


def read_times(cells: NDArray[Any], order: DateOrder | None) -> Floats:
    """Numbers as they stand, dates as Unix seconds, and NaN for a cell that is neither."""
    codes, distinct = pd.factorize(cells)
    words = pd.Series(distinct)
    numbers = pd.to_numeric(words, errors="coerce")
    if numbers.isna().any():
        words = words.astype(str)
        numbers = pd.to_numeric(_without_marks(words), errors="coerce")
    if 2 * numbers.isna().sum() > len(numbers):
        numbers = _seconds(_dates(words, order))
    elif numbers.between(19000101, 21001231).all():
        days = pd.to_datetime(numbers.astype(str), format="%Y%m%d", errors="coerce", utc=True)
        numbers = numbers if days.isna().any() else _seconds(days)
    return np.asarray(numbers.to_numpy(np.float64)[codes])


def _without_marks(words: pd.Series) -> pd.Series:
    """Numbers in groups of digits. The column as a whole shows which mark is the decimal one."""
    continental = (
        words.str.fullmatch(_DOTTED).any()
        or (words.str.contains(",") & ~words.str.fullmatch(_COMMAS)).any()
    )
    if continental:
        return words.str.replace(r"[.'’\s](?=\d{3}\b)", "", regex=True).str.replace(",", ".")
    return words.str.replace(r"[,'’\s](?=\d{3}\b)", "", regex=True)


def _seconds(dates: pd.Series) -> pd.Series:
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def _dates(words: pd.Series, order: DateOrder | None) -> pd.Series:
    words = words.where(words.str.contains(r"\d"))  # pandas would read "today" and "May"
    dates = pd.to_datetime(words, format="ISO8601", errors="coerce", utc=True)
    rest = words[dates.isna()].dropna()
    day_first = (order or _evident_order(rest)) == "day-first"
    with warnings.catch_warnings(action="ignore"):
        others = pd.to_datetime(rest, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
    return dates.combine_first(others)


def _evident_order(words: pd.Series) -> DateOrder:
    found = [match for match in map(_DAY_AND_MONTH.match, words) if match]
    day_first = [match for match in found if int(match[1]) > 12 or match[2] == "."]
    month_first = [match for match in found if int(match[3]) > 12]
    if day_first and month_first:
        raise InputError(
            f"the dates {day_first[0][0]!r} and {month_first[0][0]!r} put day and month in "
            "different orders; write them alike"
        )
    if found and not day_first and not month_first:
        raise InputError(
            f"the date {found[0][0]!r} is ambiguous; give --dates day-first or --dates month-first"
        )
    return "day-first" if day_first else "month-first"
