"""The text of a trace file."""

import gzip
import io
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...models.errors import InputError
from ...models.storage import naming, opened

_MOST_BYTES = 2**30
_GZIP = b"\x1f\x8b"


class Source(NamedTuple):
    name: str
    text: str


def read_source(path: Path) -> Source:
    with naming(path), opened(path) as file:
        try:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
            data = stream.read(_MOST_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"is a gzip file that is cut short or damaged ({error})") from None
        if len(data) > _MOST_BYTES:
            raise InputError("is above the limit of 1 GiB unpacked; record fewer steps")
    # A log also holds whatever the program printed, which need not be text.
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="replace").read()
    return Source(str(path), text)


def only(sources: Iterable[Source]) -> Source:
    """For formats in which one file is the whole workload."""
    rest = iter(sources)
    first = next(rest)
    for second in rest:
        raise InputError(f"{first.name} and {second.name} are separate workloads; name one")
    return first
