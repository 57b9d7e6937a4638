"""A text file of any size as rows, without its comments."""

import gzip
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ...models.delimited import Row, split_rows
from ...models.errors import InputError
from ...models.storage import STANDARD_STREAM, AnyPath

_CHUNK_CHARACTERS = 2**20
_FIRST_CHUNK_CHARACTERS = 2**15  # it shows the layout, and so always takes the slow path
_LONGEST_LINE = 2**16
# Comments as KONECT and Matrix Market write them, and the attributes that NetworkX appends.
_NOT_DATA = re.compile(r"^[ \t]*(?:%|//|```).*| \{(?:'.*)?\}$|[ \t]+# .*", re.MULTILINE)


def chunks(path: AnyPath) -> Iterator[tuple[int, str]]:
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


def rows_of(text: str, lines_before: int = 0) -> list[Row]:
    return [Row(lines_before + row.line, row.cells) for row in split_rows(_NOT_DATA.sub("", text))]


def whole_lines(text: str) -> list[Row]:
    """Rows of one cell, which may hold spaces or commas."""
    lines = (line.strip('\t ,;"') for line in _NOT_DATA.sub("", text).split("\n"))
    return [Row(number, [line]) for number, line in enumerate(lines, 1) if line and line[0] != "#"]
