"""The training vertices, as people list them."""

import re

import numpy as np
import pandas as pd

from ...models.base import Ints
from ...models.delimited import Row
from ...models.errors import InputError
from ...models.storage import AnyPath, naming
from .columns import names_vertices
from .edges import Edges
from .ids import read_ids
from .lines import chunks, rows_of, whole_lines

_MOST_TITLES = 10
_SPLIT = re.compile(r"mask|split|train|test|\bval(id|idation)?\b|true|false", re.IGNORECASE)


def read_vertices(path: AnyPath, edges: Edges) -> Ints:
    """The numbers of the vertices that a file lists by id, one on each line."""
    with naming(path):
        text = "".join(text for _, text in chunks(path))
        rows = _below_header(whole_lines(text), edges)
        numbers = _numbers(rows, edges)
        if (numbers < 0).any() and (column := _named_column(rows_of(text))):
            rows, numbers = column, _numbers(column, edges)
        for bad in np.flatnonzero(numbers < 0)[:1]:
            raise InputError(
                f"line {rows[bad].line}: no edge has the vertex {rows[bad].cells[0][:50]!r}; "
                "list one id on each line, or head the column of ids `id`"
            )
        if not rows:
            raise InputError("lists no vertices")
        return np.unique(numbers)


def _numbers(rows: list[Row], edges: Edges) -> Ints:
    """Of the vertex in each row's first cell, or -1."""
    ids = read_ids([row.cells[0] for row in rows])
    known = pd.Index(edges.ids.astype(object))
    return np.asarray(
        known.get_indexer(ids if edges.ids.dtype.kind == "i" else list(map(str, ids)))
    )


def _below_header(rows: list[Row], edges: Edges) -> list[Row]:
    """A header is text that is no vertex. Only one with a usual name may have titles above it."""
    top, first = rows[:_MOST_TITLES], 0
    for position, (row, number) in enumerate(zip(top, _numbers(top, edges), strict=True)):
        if number >= 0 or re.fullmatch(r"[\d\W]+", row.cells[0]):
            break
        if position == 0 or names_vertices(row.cells[0]):
            first = position + 1
    return rows[first:]


def _named_column(rows: list[Row]) -> list[Row]:
    """The ids of a table with further columns, if its header shows where they are."""
    for position, header in enumerate(rows[:_MOST_TITLES]):
        if named := [n for n, name in enumerate(header.cells) if names_vertices(name)]:
            return _column(rows[position:], named[0]) if len(named) == 1 else []
    return []


def _column(rows: list[Row], column: int) -> list[Row]:
    for line, cells in rows:
        for cell in filter(_SPLIT.search, cells[:column] + cells[column + 1 :]):
            raise InputError(
                f"line {line}: {cell[:50]!r} suggests that only some rows train; list only those"
            )
    return [Row(line, cells[column:] or [""]) for line, cells in rows[1:]]
