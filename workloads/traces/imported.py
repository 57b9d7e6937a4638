"""What importing or generating gives: a job, and notes on what was left out or assumed."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from ...models.errors import InputError
from ...models.job import Job


@dataclass(frozen=True)
class Imported:
    """A job, and what was left out of it or assumed."""

    job: Job
    notes: tuple[str, ...]

    @classmethod
    def of(cls, job: Mapping[str, Any], notes: Iterable[str]) -> "Imported":
        try:
            return cls(Job.model_validate(job), tuple(notes))
        except ValidationError as error:
            raise InputError.from_validation(error) from None

    def to_json(self) -> str:
        """The job, with one collective to a line."""
        fields = self.job.model_dump(mode="json", exclude_unset=True)
        rows = ",\n".join(f"    {json.dumps(row)}" for row in fields.pop("collectives"))
        head = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in fields.items())
        return f'{{\n{head}  "collectives": [\n{rows}\n  ]\n}}\n'

    def summary(self) -> str:
        kinds = Counter(entry.kind for entry in self.job.collectives if entry.kind != "compute")
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        return "\n".join([f"{counts} on {self.job.fabric.nodes} nodes", *self.notes])


class Notes:
    """What was assumed, each said once, and what was left out, counted."""

    def __init__(self) -> None:
        self._assumed: dict[str, None] = {}
        self._left_out: Counter[str] = Counter()

    def assume(self, text: str) -> None:
        self._assumed[text] = None

    def leave_out(self, text: str, count: int = 1) -> None:
        """A count of 0 is for what cannot be counted."""
        self._left_out[text] += count

    def lines(self) -> list[str]:
        left_out = (f"{text} ({n})" if n else text for text, n in self._left_out.items())
        return [f"left out: {text}" for text in left_out] + [
            f"assumed: {text}" for text in self._assumed
        ]
