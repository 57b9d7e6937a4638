"""Edge lists, as people save them."""

import io
import re
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...models.delimited import Row
from ...models.errors import InputError
from ...models.storage import AnyPath, naming
from .columns import Layout, find_layout
from .edges import MOST_EDGES, Edges
from .ids import PLAIN, numbered
from .lines import chunks, rows_of
from .times import DateOrder, read_times

Column: TypeAlias = NDArray[Any]

_SPACES = bytes.maketrans(b"\t;|,", b"    ")
_PADDED = re.compile(rb" 0\d")


def read_edges(
    path: AnyPath,
    *,
    timed: bool = False,
    columns: Sequence[str | int] | None = None,
    dates: DateOrder | None = None,
) -> Edges:
    """Vertices are numbered in the order of their ids, so ids 0..n-1 keep their numbers.

    `columns` names source, target and time, or counts them from 1, where the file leaves doubt.
    """
    with naming(path):
        layout, tables, count = None, [], 0
        for line, text in chunks(path):
            table = _whole_numbers(text, line, layout) if layout else None
            if table is None:
                if not (rows := rows_of(text, line)):
                    continue
                if layout is None:
                    layout = find_layout(rows, timed, columns)
                    rows = rows[layout.headings :]
                table = _cells(rows, layout)
            tables.append(table)
            if (count := count + len(table[0])) > MOST_EDGES:
                raise InputError(f"has more than the limit of {MOST_EDGES:,} edges")
        if not count:
            raise InputError("holds no edges")
        lines, sources, targets, *rest = map(np.concatenate, zip(*tables, strict=True))
        tables.clear()
        times = read_times(rest[0], dates) if timed else None
        for bad in np.flatnonzero(~np.isfinite(times))[:1] if times is not None else ():
            raise InputError(f"line {lines[bad]}: cannot read {str(rest[0][bad])[:50]!r} as a time")
        numbers, ids = numbered(np.concatenate([sources, targets]), np.tile(lines, 2))
        return Edges(ids, numbers[:count], numbers[count:], times)


def _whole_numbers(text: str, lines_before: int, layout: Layout) -> list[Column] | None:
    """Most large files are nothing but digits, which numpy reads twenty times as fast."""
    data = text.encode().translate(_SPACES)
    if data.translate(None, b"0123456789 \n") or not data.strip():
        return None
    if _PADDED.search(b" " + data.replace(b"\n", b" ")):
        return None
    try:
        table = np.loadtxt(io.BytesIO(data), np.int64, ndmin=2)
    except ValueError:
        return None
    if table.shape[1] != layout.width or table.max() >= 10**18:
        return None
    lines = np.arange(1, len(table) + 1, dtype=np.int32) + lines_before
    return [lines, *table.T[layout.picked]]


def _cells(rows: list[Row], layout: Layout) -> list[Column]:
    """Line numbers, sources, targets and times."""
    rows = [row for row in rows if row.cells != layout.header]  # files joined end to end
    last = max(layout.picked)
    for line, cells in rows:
        if len(cells) <= last or any(cells[max(layout.width, len(layout.header or ())) :]):
            raise InputError(f"line {line} has {len(cells)} cells, and most have {layout.width}")
    table = [np.array([row.cells[n] for row in rows], object) for n in layout.picked]
    for column, role in zip(table, ("source", "target", "time"), strict=False):
        for empty in np.flatnonzero(column == "")[:1]:
            raise InputError(f"line {rows[empty].line} has no {role}")
    if len(table) == 4:
        table[2:] = [table[2] + " " + table[3]]
    lines = np.array([row.line for row in rows], np.int32)
    return [lines, _compact(table[0]), _compact(table[1]), *table[2:]]


def _compact(words: Column) -> Column:
    """As integers if all are plain ones, or else with one string kept for each distinct word."""
    codes, distinct = pd.factorize(words)
    if all(map(PLAIN.fullmatch, distinct)):
        return np.asarray(distinct.astype(np.int64)[codes])
    return np.asarray(np.array(list(map(sys.intern, distinct)), object)[codes])
