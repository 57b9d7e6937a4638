"""Which rows of an edge list are headings, and which columns hold what."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ...models.base import nearest
from ...models.delimited import Row
from ...models.errors import InputError

_VERTEX = r"(?:node|vertex|user|paper|id|idx|index|name)*"
_ROLES = (
    rf"(?:source|src|from|sender|start|head|citing|origin){_VERTEX}|(?=.{{3}}){_VERTEX}[1a]|u",
    rf"(?:target|tgt|dst|dest|destination|to|receiver|recipient|end|tail|cited){_VERTEX}"
    rf"|(?=.{{3}}){_VERTEX}[2b]|v",
    r"(?:unix|epoch|event)?(?:time|date|snapshot|created).*|ts?|year|month|week|day|step|when",
)
_NOT_TIMES = r"weights?|w|ratings?|counts?|labels?|values?|types?|signs?"
_NUMBER = re.compile(r"[-+]?\.?\d[\d.,'’\s]*([eE][-+]?\d+)?")
_STAMP = re.compile(r"\d{9,}(\.\d*)?|\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}(?![\d.]).*")
_CLOCK = re.compile(r"\d\d?:\d\d.*")


class Layout(NamedTuple):
    """`headings` rows come first. `picked` is source, target and, if asked for, time."""

    headings: int
    header: list[str] | None
    width: int
    picked: list[int]


def find_layout(rows: list[Row], timed: bool, columns: Sequence[str | int] | None) -> Layout:
    [(width, _)] = Counter(len(row.cells) for row in reversed(rows)).most_common(1)
    later = [row.cells for row in rows[len(rows) // 2 :] if len(row.cells) == width]
    later = later or [row.cells for row in rows if len(row.cells) == width]
    filled = [n for n in range(width) if any(cells[n] for cells in later)]
    if len(filled) < 2:
        raise InputError("needs two columns, a source and a target, with one edge on each line")
    sample = later[:200]
    numeric = [n for n in filled if sum(_is_value(c[n]) for c in sample) > 0.9 * len(sample)]
    asked = [_bare(name) for name in columns or () if not str(name).isdecimal()]

    headings, header = 0, None
    for position, row in enumerate(rows[:100]):
        names = [_bare(cell) for cell in row.cells]
        fits = len(names) > filled[-1] and sum(map(bool, names)) > 1
        if fits and (set(asked) & set(names) or (_named(names, 0) and _named(names, 1))):
            if position == headings or not numeric:
                headings, header = position + 1, row.cells
            break
        if position == headings:
            if fits and (not numeric or any(_is_value(row.cells[n]) for n in numeric)):
                break
            if len(names) > 1 and all(map(_is_value, row.cells)):  # an edge that is cut short
                break
            headings, header = position + 1, row.cells if fits else None
    if headings == len(rows):
        raise InputError("holds no edges")

    names = [_bare(cell) for cell in header or ()]
    if columns is not None:
        picked = _chosen(columns, names, width, timed)
    else:
        if names and not names[filled[0]] and len(filled) > 2:  # the row numbers that pandas saves
            filled = filled[1:]
        picked = _guessed(names, filled, later[-1], timed)
    if max(picked) >= width:
        raise InputError(f"the header has {len(names)} columns, but the rows have {width}")
    if timed and picked[2] + 1 < width and _CLOCK.fullmatch(later[-1][picked[2] + 1]):
        picked.append(picked[2] + 1)  # a space, or a column of its own, parts date from clock
    return Layout(headings, header, width, picked)


def names_vertices(heading: str) -> bool:
    name = _bare(heading)
    return bool(name and re.fullmatch(rf"(?:train|training|seed)?{_VERTEX}s?|vertices", name))


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _STAMP.fullmatch(cell))


def _bare(name: str | int) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def _named(names: list[str], role: int) -> list[int]:
    return [n for n, name in enumerate(names) if re.fullmatch(_ROLES[role], name)]


def _chosen(columns: Sequence[str | int], names: list[str], width: int, timed: bool) -> list[int]:
    picked = []
    for column in map(str, columns):
        if column.isdecimal() and len(column) < 9 and 1 <= int(column) <= width:
            picked.append(int(column) - 1)
        elif _bare(column) in names:
            picked.append(names.index(_bare(column)))
        else:
            hint = nearest(column, names) if names else f"use a number from 1 to {width}"
            raise InputError(f"columns: there is no column {column[:100]!r}; {hint}")
    if len(picked) != 2 + timed or len(set(picked)) != len(picked):
        roles = "source, target and time" if timed else "source and target"
        raise InputError(f"columns: give {2 + timed} different ones, for {roles}")
    return picked


def _guessed(names: list[str], filled: list[int], example: list[str], timed: bool) -> list[int]:
    sources, targets, times = (_named(names, role) for role in range(3))
    if len(sources) == len(targets) == 1:
        ends = sources + targets
    else:
        others = [n for n in filled if n not in times]
        ends = others[:2]
        if len(ends) < 2 or len(sources) > 1 or not set(sources + targets) <= set(ends):
            raise InputError("cannot tell source and target by the header; give --columns")
        if _STAMP.fullmatch(example[ends[0]]) and not example[ends[0]][:9].isdigit():
            raise InputError("the first column holds dates; give --columns, such as 2,3,1")
    if not timed:
        return ends
    spare = [n for n in filled if n not in ends and not _CLOCK.fullmatch(example[n])]
    spare = [n for n in spare if n >= len(names) or not re.fullmatch(_NOT_TIMES, names[n])]
    if not spare:
        raise InputError("has no column of times; each line needs a source, a target and a time")
    stamps = [n for n in spare if _STAMP.fullmatch(example[n])]
    for candidates in ([n for n in times if n in spare], spare, stamps):
        if len(candidates) == 1:
            return ends + candidates
    raise InputError(
        "cannot tell which column holds the time; give source, target and time by name or "
        f"number, as in --columns {ends[0] + 1},{ends[1] + 1},{spare[-1] + 1}"
    )
