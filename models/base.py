"""What all models share: they are frozen, and refuse unknown keys with the nearest known one."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

# The names say what an array holds; its width is chosen to fit the values.
Ints: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]


def nearest(word: str, known: Collection[str]) -> str:
    """The end of a message about an unknown word."""
    close = get_close_matches(word[:100].lower(), known, n=1, cutoff=0.5)
    return f"did you mean {close[0]!r}?" if close else f"use one of: {', '.join(known)}"


def one_of(known: Collection[str], **aliases: str) -> BeforeValidator:
    """Read a name in any letter case, with or without separators: `AllReduce`, `all-reduce`."""

    def bare(word: str) -> str:
        return word.lower().replace("_", "").replace("-", "").replace(" ", "")

    names = {bare(word): name for word, name in ({n: n for n in known} | aliases).items()}

    def read(value: object) -> str:
        word = str(value).removeprefix("torch.")
        if bare(word) not in names:
            raise ValueError(f"unknown name {word[:100]!r}; {nearest(word, known)}")
        return names[bare(word)]

    return BeforeValidator(read)


def _refuse_booleans(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a whole number, not true or false")
    return value


WHOLE = BeforeValidator(_refuse_booleans)
Position = Annotated[int, Field(ge=0, lt=2**31), WHOLE]
Count = Annotated[int, Field(ge=1, lt=2**31), WHOLE]


T = TypeVar("T")
# Stops at the first fault, as a long list of wrong values would take long to report in full.
Many: TypeAlias = Annotated[tuple[T, ...], Field(fail_fast=True)]


class Record(BaseModel):
    """Data that swot writes."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Without what was worked out from the old values, such as a digest."""
        copy = super().model_copy(update=update, deep=deep)
        for cached in copy.__dict__.keys() - type(self).model_fields.keys():
            del copy.__dict__[cached]
        return copy


class Input(Record):
    """Data that people type."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        for key in data:
            if key not in known:
                raise ValueError(f"unknown key {str(key)[:100]!r}; {nearest(str(key), known)}")
        return {key: value for key, value in data.items() if value is not None}
