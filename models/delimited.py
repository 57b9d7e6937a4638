"""Separated text as spreadsheets and scripts save it."""

import csv
import io
import re
from collections import Counter
from typing import NamedTuple

from .errors import InputError

# Commas come last, as they also stand inside the numbers of files that another mark separates.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 30
# A spreadsheet's errors, such as #DIV/0!, are cells: dropping their rows would lose data.
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A|##+[^#\s])")


class Row(NamedTuple):
    line: int
    cells: list[str]


def is_comment(text: str) -> bool:
    return bool(_COMMENT.match(text))


def split_rows(text: str) -> list[Row]:
    """The rows that hold anything, with cells trimmed. Lines that begin with `#` are comments."""
    lines = ["\n" if is_comment(line) else line for line in io.StringIO(text, newline=None)]
    try:
        separator = _separator([line for line in lines if line.strip()][-_SAMPLE_LINES:])
        if separator == " ":
            lines = [line.strip() for line in lines]
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"is not a table of separated values: {error}") from None
    return [row for row in rows if any(row.cells)]


def _separator(sample: list[str]) -> str:
    def agreeing_lines(separator: str) -> int:
        widths = Counter(len(cells) for cells in csv.reader(sample, delimiter=separator))
        return max((lines for width, lines in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=agreeing_lines)
    return best if agreeing_lines(best) >= min(2, len(sample)) else " "
