"""A job, and values to try for some of its fields."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, ValidationError, model_validator

from .base import Input
from .errors import InputError
from .job import Job
from .overrides import full_path, with_values

POINTS = 10_000
FIELDS = 8


@dataclass(frozen=True)
class Point:
    """One choice of values, and its job. If they make no valid job, `error` says why instead."""

    values: dict[str, Any]
    job: Job | None
    error: str | None = None


class Sweep(Input):
    """Every combination of the values in `vary`, the last field changing fastest."""

    job: Job
    vary: Annotated[
        dict[str, Annotated[tuple[JsonValue, ...], Field(min_length=1)]],
        Field(min_length=1, max_length=FIELDS, examples=[{"fabric.switches": [2, 4, 8]}]),
    ]

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if self.count > POINTS:
            raise ValueError(f"vary: {self.count} points are more than the limit of {POINTS}")
        try:
            if len(self._paths()) < len(self.vary):
                raise InputError("names a field twice")
            with_values(self._document(), {path: values[0] for path, values in self.vary.items()})
        except InputError as fault:
            raise ValueError(f"vary: {fault}") from None
        return self

    @property
    def count(self) -> int:
        return math.prod(len(values) for values in self.vary.values())

    @property
    def held_fixed(self) -> str | None:
        """In a sweep over switches, which bandwidth stays the same as they are added."""
        paths = self._paths()
        if not any(path == "fabric.switches" or path.endswith("].count") for path in paths):
            return None
        if "fabric.bandwidth" not in paths and (
            self.job.fabric.node_bandwidth or "fabric.node_bandwidth" in paths
        ):
            return "node bandwidth"
        return "port bandwidth"

    @property
    def held_fixed_note(self) -> str | None:
        return self.held_fixed and f"{self.held_fixed.capitalize()} is held fixed: " + (
            "each switch adds to a node's bandwidth."
            if self.held_fixed == "port bandwidth"
            else "more switches make slower ports."
        )

    def assumed(self) -> dict[str, str]:
        """The job's defaults that bear on the result, less those that are varied."""
        varied = self._paths()
        assumed = self.job.assumed().items()
        return {field: value for field, value in assumed if full_path(field) not in varied}

    def points(self) -> Iterator[Point]:
        document = self._document()
        for choice in product(*self.vary.values()):
            values = dict(zip(self.vary, choice, strict=True))
            try:
                yield Point(values, Job.model_validate(with_values(document, values)))
            except ValidationError as error:
                yield Point(values, None, str(InputError.from_validation(error)))
            except InputError as error:
                yield Point(values, None, str(error))

    def _paths(self) -> set[str]:
        return {full_path(path) for path in self.vary}

    def _document(self) -> dict[str, Any]:
        return self.job.model_dump(mode="json", exclude_unset=True)
