"""The device, and what the user allows."""

import re
from collections.abc import Collection
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from ...models.base import WHOLE, Count, Input, Position, nearest
from ...models.errors import InputError
from ...models.quantities import Bandwidth, Size, Time, format_size, format_time, parse_size

DEFAULT_EXPERT_BYTES = 16 * 2**20
DEFAULT_NEW_TOKENS = 64
_DEFAULT_MEMORY_SHARE = 0.25


def _fraction(value: object) -> object:
    if isinstance(value, str) and value.strip().endswith("%"):
        try:
            return float(value.strip()[:-1]) / 100
        except ValueError:
            raise ValueError(f"cannot read {value[:100]!r}; write it like '2.5%'") from None
    return value


def _memory(value: object) -> object:
    """A float for a share of all experts, an int for bytes."""
    if isinstance(value, str) and re.fullmatch(r"0?\.\d+", value.strip()):
        value = float(value)
    share = _fraction(value)
    if share is value and not (isinstance(value, float) and value <= 1):
        try:
            return parse_size(value)
        except ValueError as fault:
            raise ValueError(f"{fault}; give a size ('4 GB') or a share ('25%')") from None
    if not (isinstance(share, float) and 0 < share <= 1):
        raise ValueError("a share of the experts must be above 0% and at most 100%")
    return share


def _below_all(share: float) -> float:
    if share >= 1:
        raise ValueError("must be a share below 100%, such as 0.05 or '5%'")
    return share


Tolerance = Annotated[float, Field(ge=0), BeforeValidator(_fraction), AfterValidator(_below_all)]
Tolerances = Annotated[
    Annotated[Tolerance, Tag("<all>")] | Annotated[dict[str, Tolerance], Tag("<by task>")],
    Discriminator(lambda value: "<by task>" if isinstance(value, dict) else "<all>"),
]


class Settings(Input):
    memory: Annotated[int | float, BeforeValidator(_memory)] | None = None
    tolerance: Tolerances = 0.0
    batch: Count = 1
    max_wait: Position = 3
    lookahead: Annotated[int, Field(ge=1, le=8), WHOLE] = 3
    confidence: Annotated[float, Field(ge=0, le=1), BeforeValidator(_fraction)] = 0.6
    expert_size: Annotated[Size, Field(gt=0)] | None = None
    bandwidth: Bandwidth = 25_000.0
    layer_time: Time = 1000.0

    def slots(self, layers: int, experts: int, expert_bytes: int) -> int:
        """How many experts the device holds."""
        everything = layers * experts
        if self.memory is None:
            return max(experts, int(everything * _DEFAULT_MEMORY_SHARE))
        if isinstance(self.memory, float):
            slots = int(round(everything * self.memory, 6))
        else:
            slots = min(everything, self.memory // expert_bytes)
        if slots < experts:
            raise InputError(
                f"memory: holds {slots} experts, and must hold the {experts} of one layer "
                f"({format_size(experts * expert_bytes)}, {1 / layers:.1%} of all)"
            )
        return slots

    def tolerance_of(self, task: str | None) -> float:
        """A task that is not listed is routed exactly."""
        if isinstance(self.tolerance, dict):
            return 0.0 if task is None else self.tolerance.get(task, 0.0)
        return self.tolerance

    def assumed(self, memory_share: float) -> dict[str, str]:
        """The defaults that bear on the result, by field."""
        shown = {
            "memory": f"{memory_share:.0%}",
            "tolerance": "0 (exact routing)",
            "batch": str(self.batch),
            "bandwidth": f"{self.bandwidth / 1000:g} GB/s",
            "layer_time": format_time(self.layer_time),
        }
        return {field: text for field, text in shown.items() if field not in self.model_fields_set}

    def check_tasks(self, tasks: Collection[str]) -> None:
        for task in self.tolerance if isinstance(self.tolerance, dict) else ():
            if task not in tasks:
                raise InputError(f"tolerance: there is no task {task!r}; {nearest(task, tasks)}")
