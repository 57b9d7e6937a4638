"""A wiring file: one cable on each row of a table, or a document with a list of cables."""

from pathlib import Path

from pydantic import ValidationError

from . import limits
from .delimited import Row, split_rows
from .documents import read_document
from .errors import InputError
from .storage import AnyPath, naming, read_text
from .wiring import Cable, Wiring

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def load_wiring(path: AnyPath) -> Wiring:
    with naming(path):
        if Path(path).suffix.lower() in _TABLE_SUFFIXES:
            return _from_rows(split_rows(read_text(path, limits.JOB_FILE_BYTES)))
        document = read_document(path)
        if not isinstance(document, dict):
            document = {"cables": document}
        return Wiring.model_validate(document)


def _from_rows(rows: list[Row]) -> Wiring:
    fields = list(Cable.model_fields)
    if not rows:
        raise InputError("is empty")
    header = max(rows[:100], key=lambda row: len(set(_names(row)) & set(fields)))
    names = _names(header)
    for field in fields:
        if names.count(field) != 1:
            fault = "two columns" if field in names else "no column"
            raise InputError(f"has {fault} {field!r}; the header must name {', '.join(fields)}")
    cables = []
    for row in rows:
        if row.line > header.line and row.cells != header.cells:
            if any(row.cells[len(names) :]):
                raise InputError(f"line {row.line} has more cells than the header")
            cells = zip(names, row.cells, strict=False)
            try:
                cables.append(Cable.model_validate({n: c for n, c in cells if c and n in fields}))
            except ValidationError as error:
                raise InputError(f"line {row.line}: {InputError.from_validation(error)}") from None
    return Wiring(cables=tuple(cables))


def _names(row: Row) -> list[str]:
    return [cell.lower() for cell in row.cells]
