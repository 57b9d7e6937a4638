"""Turn traces of training into jobs."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Protocol

from ...models.base import nearest
from ...models.errors import InputError
from ...models.fabric import Fabric
from . import aicb, instance, nccl, pytorch
from .imported import Imported, Notes
from .source import Source, read_source

__all__ = ["FORMATS", "Imported", "import_trace"]


class Format(Protocol):
    """A module that reads one format. `MARK` is found in its files and in no others."""

    MARK: re.Pattern[str]

    def read(self, sources: Iterable[Source], fabric: Fabric | None, notes: Notes) -> Imported: ...


FORMATS: dict[str, Format] = {
    "pytorch": pytorch,
    "nccl": nccl,
    "aicb": aicb,
    "instance": instance,
}


def import_trace(
    path: str | Path, fabric: Fabric | None = None, *, format: str | None = None
) -> Imported:
    """The job of a trace file, or of a folder with a file for each rank."""
    if format is not None and format not in FORMATS:
        raise InputError(f"unknown format {format[:100]!r}; {nearest(format, FORMATS)}")
    path, notes = Path(path), Notes()
    files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
    sources = _of_one_format(files, [format] if format else list(FORMATS), notes)
    for name, first in sources:
        return FORMATS[name].read(chain([first], (source for _, source in sources)), fabric, notes)
    raise InputError(
        f"{path}: holds no {format + ' ' if format else ''}trace. swot reads UTF-8 files, plain or "
        "gzip: a PyTorch profiler trace, an NCCL log, an AICB workload or an instance.toml"
    )


def _of_one_format(
    files: list[Path], names: list[str], notes: Notes
) -> Iterator[tuple[str, Source]]:
    """The files in the format of the first that is a trace, read one at a time."""
    for file in files:
        source = read_source(file)
        if name := next((name for name in names if FORMATS[name].MARK.search(source.text)), None):
            names = [name]
            yield name, source
        else:
            notes.leave_out(f"{file.name}, which is no trace or one of another format", 0)
