"""Bytes and text to and from files. The path `-` is standard input or output."""

import io
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TypeAlias, cast

from pydantic import ValidationError

from .errors import InputError

AnyPath: TypeAlias = str | os.PathLike[str]
STANDARD_STREAM = "-"


@contextmanager
def naming(path: AnyPath) -> Iterator[None]:
    """Turn whatever is wrong with a file into an InputError that begins with its name."""
    name = "standard input" if str(path) == STANDARD_STREAM else str(path)
    try:
        yield
    except ValidationError as error:
        raise InputError(f"{name}: {InputError.from_validation(error)}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{name}: is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def opened(path: AnyPath) -> AbstractContextManager[io.BufferedReader]:
    if str(path) == STANDARD_STREAM:
        return nullcontext(cast(io.BufferedReader, sys.stdin.buffer))
    return Path(path).open("rb")


def read_text(path: AnyPath, limit_bytes: int) -> str:
    with opened(path) as file:
        data = file.read(limit_bytes + 1)
    if len(data) > limit_bytes:
        raise InputError(f"is larger than the limit of {limit_bytes / 2**20:g} MiB")
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """A path to write to, with the same suffix, which becomes `path` only if all goes well."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device must stay one
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{os.urandom(6).hex()}{Path(path).suffix}")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write(path: AnyPath, content: str | bytes) -> None:
    """Write the whole file, or leave the old one as it was."""
    data = content.encode() if isinstance(content, str) else content
    if str(path) == STANDARD_STREAM:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    with naming(path), replacing(path) as draft:
        draft.write_bytes(data)


def check_writable(path: AnyPath, inputs: Iterable[AnyPath | None] = ()) -> None:
    """Refuse an output path before the work that would fill it."""
    if str(path) == STANDARD_STREAM:
        return
    target = Path(path)
    if any(source and Path(source).resolve() == target.resolve() for source in inputs):
        raise InputError(f"{path}: is also the input; name another file to write")
    if target.is_dir():
        raise InputError(f"{path}: is a folder")
    if not target.parent.is_dir():
        raise InputError(f"{path}: there is no folder {target.parent}")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InputError(f"{path}: no permission to write there")
