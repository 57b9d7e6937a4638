"""Edge lists and vertex lists, as people save them."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...models.base import Ints
from ...models.delimited import Row, split_rows
from ...models.errors import InputError
from ...models.storage import STANDARD_STREAM, AnyPath, naming
from .columns import Layout, find_layout
from .edges import MOST_EDGES, Edges
from .times import DateOrder, read_times

Column: TypeAlias = NDArray[Any]

_CHUNK_CHARACTERS = 2**20
_FIRST_CHUNK_CHARACTERS = 2**15  # it shows the layout, and so always takes the slow path
_LONGEST_LINE = 2**16
# Comments as KONECT and Matrix Market write them, and the attributes that NetworkX appends.
_NOT_DATA = re.compile(r"^[ \t]*(?:%|//|```).*| \{(?:'.*)?\}$|[ \t]+# .*", re.MULTILINE)
_SPACES = bytes.maketrans(b"\t;|,", b"    ")
_PADDED = re.compile(rb" 0\d")
_WHOLE = re.compile(r"(0|-?[1-9]\d{0,17}|[1-9]\d{0,2}(?:[,'’\s]\d{3}){1,5})(?:\.0+)?", re.ASCII)
_EXPONENT = re.compile(r"\d\.\d{1,30}[eE]\+(?:0\d|1[0-7])", re.ASCII)  # as numpy's savetxt writes
_MISSING = re.compile(r"[-?]|n/?a|nan|null|none|[-+]?inf(inity)?|#[A-Z/0]+[!?]?", re.IGNORECASE)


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
        for line, text in _chunks(path):
            table = _whole_numbers(text, line, layout) if layout else None
            if table is None:
                if not (rows := _rows(text, line)):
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
        numbers, ids = _numbered(np.concatenate([sources, targets]))
        return Edges(ids, numbers[:count], numbers[count:], times)


def read_vertices(path: AnyPath, edges: Edges) -> Ints:
    """The numbers of the vertices that a file lists by id, one on each line."""
    with naming(path):
        rows = [row for line, text in _chunks(path) for row in _rows(text, line, whole_lines=True)]
        ids = pd.Index(edges.ids.astype(object))
        words = [_id(row.cells[0]) for row in rows]
        numbers = ids.get_indexer(words if edges.ids.dtype.kind == "i" else list(map(str, words)))
        first = int(bool(rows) and numbers[0] < 0 and isinstance(words[0], str))  # a header
        for bad in np.flatnonzero(numbers[first:] < 0)[:1] + first:
            raise InputError(
                f"line {rows[bad].line}: no edge has the vertex {rows[bad].cells[0][:50]!r}; "
                "list one id on each line"
            )
        if len(rows) == first:
            raise InputError("lists no vertices")
        return np.unique(numbers[first:])


def _chunks(path: AnyPath) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with the count of lines before it."""
    with ExitStack() as stack:
        file: Any = sys.stdin
        if str(path) != STANDARD_STREAM:
            opener: Any = gzip.open if Path(path).suffix.lower() == ".gz" else open
            file = stack.enter_context(opener(path, "rt", encoding="utf-8-sig"))
        line, size = 0, _FIRST_CHUNK_CHARACTERS
        try:
            while text := file.read(size):
                text += (end := file.readline(_LONGEST_LINE))
                if len(end) == _LONGEST_LINE:
                    raise InputError(f"has a line of more than {_LONGEST_LINE:,} characters")
                yield line, text
                line, size = line + text.count("\n"), _CHUNK_CHARACTERS
        except (EOFError, zlib.error) as error:
            raise InputError(f"is damaged: {error}") from None


def _rows(text: str, lines_before: int, whole_lines: bool = False) -> list[Row]:
    text = _NOT_DATA.sub("", text)
    if whole_lines:
        lines = enumerate((line.strip('\t ,;"') for line in text.split("\n")), lines_before + 1)
        return [Row(number, [line]) for number, line in lines if line and line[0] != "#"]
    return [Row(lines_before + row.line, row.cells) for row in split_rows(text)]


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
    return [lines, _ids(table[0], lines), _ids(table[1], lines), *table[2:]]


def _id(word: str) -> int | str:
    """`7` and `7.0` are one vertex, and `007` is another."""
    if _EXPONENT.fullmatch(word) and Decimal(word) % 1 == 0:
        return int(Decimal(word))
    whole = _WHOLE.fullmatch(word)
    return int(re.sub(r"[^-\d]", "", whole[1])) if whole else word


def _ids(words: Column, lines: Column) -> Column:
    codes, distinct = pd.factorize(words)
    ids = [_id(word) for word in distinct]
    texts = [code for code, each in enumerate(ids) if isinstance(each, str)]
    if not texts:
        return np.asarray(np.array(ids, np.int64)[codes])
    if all(_MISSING.fullmatch(distinct[code]) for code in texts):
        line = lines[np.argmax(codes == texts[0])]
        raise InputError(f"line {line}: {ids[texts[0]]!r} stands where a vertex's number should")
    return np.asarray(np.array([sys.intern(str(each)) for each in ids], object)[codes])


def _numbered(ids: Column) -> tuple[Ints, Column]:
    codes, distinct = pd.factorize(ids)
    if ids.dtype == object:
        distinct = distinct.astype(np.dtypes.StringDType())
    distinct, numbers = np.unique(distinct, return_inverse=True)
    return numbers.astype(np.int32)[codes], distinct
