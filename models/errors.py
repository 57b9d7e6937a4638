"""The one error tree."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import ValidationError

_MOST_SHOWN = 10


class SwotError(Exception):
    """Anything that swot raises on purpose."""


class InputError(SwotError, ValueError):
    """The input is wrong, or asks for what cannot be done. The message names field and cause."""

    @classmethod
    def from_validation(cls, error: ValidationError) -> Self:
        faults = field_faults(error.errors(include_url=False, include_input=False))
        lines = [f"{field}: {cause}" if field else cause for field, cause in faults[:_MOST_SHOWN]]
        if len(faults) > _MOST_SHOWN:
            lines.append(f"and {len(faults) - _MOST_SHOWN} more")
        return cls("\n".join(lines))


class InvalidScheduleError(SwotError):
    """A schedule breaks a rule of the fabric, or does not give its collective's result."""


def field_faults(errors: Iterable[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """Pydantic's errors as (field, cause), with fields spelled like `collectives[0].size`."""
    faults: list[tuple[str, str]] = []
    inside: set[tuple[str | int, ...]] = set()
    for error in errors:
        # A list whose only entry is faulty is also reported as too short, which would mislead.
        place = tuple(error["loc"])
        if error["type"] == "too_short" and place in inside:
            continue
        inside.update(place[:length] for length in range(len(place)))
        # The tags of unions are written in angle brackets, and are no part of the user's file.
        parts = [part for part in error["loc"] if not str(part).startswith("<")]
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)
        cause = "is required" if error["type"] == "missing" else error["msg"]
        faults.append((field.lstrip("."), cause.removeprefix("Value error, ")))
    return faults
