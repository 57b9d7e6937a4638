"""Named columns of separated text, with a header or without."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from ...models.delimited import is_comment, split_rows
from ...models.errors import InputError

Value = TypeVar("Value")
_TITLE_ROWS = 300
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '\u00a0\u202f])\d{3}(\1\d{3})*")


class Columns:
    """`spellings` lists each column's other names; `unnamed` gives the order without a header."""

    def __init__(
        self,
        text: str,
        spellings: Mapping[str, str],
        required: Sequence[str],
        unnamed: Mapping[int, Sequence[str]],
    ) -> None:
        known = {
            _bare(word): name for name, more in spellings.items() for word in (name, *more.split())
        }
        # A spreadsheet saves a comment that holds the separator in quotes.
        rows = [row for row in split_rows(text) if not is_comment(row.cells[0])]
        if not rows:
            raise InputError("is empty")
        advice = f"give it a header with the columns {', '.join(required)}"
        for position, row in enumerate(rows[:_TITLE_ROWS]):
            names = [known.get(_bare(cell), "") for cell in row.cells]
            if len(set(names) - {""}) > 1 or set(required) <= set(names):
                rows = [later for later in rows[position:] if later.cells != row.cells]
                if missing := [name for name in required if name not in names]:
                    raise InputError(f"line {row.line}: the header has no {missing[0]!r}; {advice}")
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise InputError(f"line {row.line}: two columns mean {twice[0]!r}; rename one")
                break
        else:
            widths = [_width(row.cells) for row in rows]
            usual = Counter(widths).most_common(1)[0][0]
            if usual not in unnamed:
                raise InputError(f"has {usual} columns and no known header; {advice}")
            names, rows = list(unnamed[usual]), rows[widths.index(usual) :]
            if not any(re.search(r"\d", cell) for cell in rows[0].cells):
                raise InputError(f"line {rows[0].line}: the header is not known; {advice}")
        if not rows:
            raise InputError("has a header and no rows")
        self._rows = rows
        self._position = {name: position for position, name in enumerate(names) if name}

    def __contains__(self, name: str) -> bool:
        return name in self._position

    def __len__(self) -> int:
        return len(self._rows)

    def line(self, row: int) -> int:
        return self._rows[row].line

    def read(self, name: str, parse: Callable[[str], Value], expected: str) -> list[Value]:
        position, values = self._position[name], []
        parsed: dict[str, Value] = {}
        for line, cells in self._rows:
            cell = cells[position] if position < len(cells) else ""
            if cell not in parsed:
                if not cell:
                    raise InputError(f"line {line}: {name} is missing")
                try:
                    parsed[cell] = parse(cell)
                except (ValueError, KeyError):
                    raise InputError(
                        f"line {line}: {name} is {cell[:50]!r}, and must be {expected}"
                    ) from None
            values.append(parsed[cell])
        return values

    def counts(self, name: str, expected: str) -> list[int]:
        """`193.000` is 193 where it was written with three decimals, and else 193,000."""
        cells = self.read(name, str, expected)
        if not all(re.fullmatch(r"\d+[.,]000", cell) for cell in set(cells)):
            return self.read(name, whole_number, expected)
        if all(map(_GROUPED.fullmatch, cells)):
            raise InputError(
                f"line {self.line(0)}: {name} is {cells[0]!r}, which could have decimals or "
                "thousands; write digits alone"
            )
        return self.read(name, lambda cell: whole_number(cell[:-4]), expected)


def whole_number(cell: str) -> int:
    """Also `12.0` and `1,234,567`, as spreadsheets write them."""
    if _GROUPED.fullmatch(cell):
        return int(re.sub(r"\D", "", cell))
    match = re.fullmatch(r"\+?(\d{1,15})([.,]0+)?", cell)
    if not match:
        raise ValueError(cell)
    return int(match[1])


def _bare(word: str) -> str:
    return re.sub(r"(?<=.)(id|idx|index)$", "", re.sub(r"[\W_]", "", word.lower()))


def _width(cells: list[str]) -> int:
    return max(position for position, cell in enumerate(cells) if cell) + 1
