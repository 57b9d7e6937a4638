"""A traffic matrix from separated text or a .npy file."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from . import limits
from .delimited import Row, split_rows
from .errors import InputError
from .quantities import parse_size
from .storage import AnyPath, naming, read_text

_LINE_BYTES = 64 * limits.MATRIX_SIDE
_FILE_BYTES = _LINE_BYTES * limits.MATRIX_SIDE
_MOST_LINES = 4 * limits.MATRIX_SIDE
_TOO_LARGE = f"has more than the limit of {limits.MATRIX_SIDE} rows or columns"
_MOST_HEADINGS = 20
_NUMBER = re.compile(r"[-+(]?\.?\d")
_UNIT = re.compile(r"(?<![a-z])([kmgt]i?b|(kilo|mega|giga)?bits|(kilo|mega|giga)bytes)(?![a-z])")


def load_matrix(path: AnyPath) -> list[list[int]]:
    """Bytes from each row to each column."""
    with naming(path):
        if Path(path).suffix.lower() == ".npy":
            return _from_array(path)
        return _from_text(read_text(path, _FILE_BYTES))


def _check_shape(rows: int, columns: int) -> None:
    if max(rows, columns) > limits.MATRIX_SIDE:
        raise InputError(_TOO_LARGE)
    if rows != columns or not rows:
        raise InputError(
            f"has {rows} rows and {columns} columns; a matrix has a row and a column for each "
            "node, with 0 where nothing is sent"
        )


def _from_array(path: AnyPath) -> list[list[int]]:
    try:
        # Mapped, so that the shape is checked before any memory is spent. It never unpickles.
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError:
        raise
    except Exception:  # numpy parses the header as Python, with errors of many types
        raise InputError("is not a .npy file of numbers") from None
    if array.ndim != 2 or array.dtype.kind not in "iuf":
        raise InputError(f"holds {array.dtype} of shape {array.shape}, not a matrix of byte counts")
    _check_shape(*array.shape)
    sizes = np.asarray(array, np.float64)
    for row, column in np.argwhere(np.clip(sizes.round(), 0, limits.BYTES) != sizes)[:1]:
        raise InputError(f"[{row}][{column}] is {array[row, column]}, which is no count of bytes")
    return list(sizes.astype(np.int64).tolist())


def _from_text(text: str) -> list[list[int]]:
    lines = text.split("\n", _MOST_LINES)
    if len(lines) > _MOST_LINES or max(map(len, lines)) > _LINE_BYTES:
        raise InputError(_TOO_LARGE)
    rows = split_rows(text)
    start = next((n for n, row in enumerate(rows) if not _is_heading(row)), len(rows))
    headings, rows = rows[:start], rows[start:]
    if not rows:
        raise InputError("has no rows of byte counts")
    for heading in headings[:_MOST_HEADINGS]:
        if (unit := _UNIT.search(" ".join(heading.cells).lower())) and not _have_units(rows):
            raise InputError(
                f"line {heading.line} speaks of {unit[0]!r}, but bare numbers are bytes; "
                "write the unit in each cell, as in '4 MB'"
            )
    while _is_heading(rows[-1]):
        rows.pop()
    rows = _without_margins(rows)
    _check_order(headings, rows)
    body = _without_labels(rows)
    _check_shape(len(body), len(body[0].cells))
    mark = _thousands_mark(body)
    return [
        [_size(cell.replace(mark, ""), row, column) for column, cell in enumerate(row.cells)]
        for row in body
    ]


def _is_heading(row: Row) -> bool:
    """A title, a note, or a row of names."""
    first, *others = row.cells
    if not others or (not any(others) and len(first.split()) > 2):
        return True
    return not any(map(_NUMBER.match, row.cells))


def _check_order(headings: list[Row], rows: list[Row]) -> None:
    side = [row.cells[0] for row in rows]
    names = set(side) - {""}
    for heading in headings[-1:]:
        top = [name for name in heading.cells if name in names]
        if len(top) == len(side) and top != side:
            raise InputError(f"line {heading.line} names the nodes in another order than the rows")


def _have_units(rows: list[Row]) -> bool:
    return any(_NUMBER.match(cell) and cell[-1].isalpha() for row in rows for cell in row.cells[1:])


def _without_margins(rows: list[Row]) -> list[Row]:
    """Drop the columns at either side that are empty throughout."""
    [(usual, _)] = Counter(len(row.cells) for row in rows).most_common(1)
    for row in rows:
        if len(row.cells) < usual or any(row.cells[usual:]):
            raise InputError(f"line {row.line} has {len(row.cells)} cells, and most have {usual}")
    filled = [column for column in range(usual) if any(row.cells[column] for row in rows)]
    return [Row(row.line, row.cells[filled[0] : filled[-1] + 1]) for row in rows]


def _without_labels(rows: list[Row]) -> list[Row]:
    """Drop a first row and a first column that only number or name the nodes."""
    top, side = rows[0].cells, [row.cells[0] for row in rows]
    if (
        not _NUMBER.match(top[0])
        and len(top) == len(side)
        and _count_up(top[1:])
        and _count_up(side[1:])
    ):
        return [Row(row.line, row.cells[1:]) for row in rows[1:]]
    if len(side) == len(top) + 1 and _count_up(top):
        return rows[1:]
    if len(top) == len(side) + 1 and (_count_up(side) or not any(map(_NUMBER.match, side))):
        return [Row(row.line, row.cells[1:]) for row in rows]
    return rows


def _count_up(cells: list[str]) -> bool:
    try:
        return {float(cell) - place for place, cell in enumerate(cells)} in ({0}, {1})
    except ValueError:
        return False


def _thousands_mark(rows: list[Row]) -> str:
    """The mark between groups of digits, if the file as a whole leaves no doubt of it."""
    cells = [cell for row in rows for cell in row.cells if cell]
    for mark in ",. '’\xa0\u202f":
        grouped = re.compile(rf"0|[1-9]\d{{0,2}}({re.escape(mark)}\d{{3}})*")
        if all(map(grouped.fullmatch, cells)):
            marks = {cell.count(mark) for cell in cells}
            if (
                max(marks) > 1
                or (max(marks) == 1 and mark not in ",.")
                or (mark == "," and marks == {0, 1})
            ):
                return mark
    return ""


def _size(cell: str, row: Row, column: int) -> int:
    try:
        return parse_size(int(cell) if cell.isdecimal() and len(cell) < 20 else cell or 0)
    except ValueError as fault:
        raise InputError(f"line {row.line}, value {column + 1}: {fault}") from None
