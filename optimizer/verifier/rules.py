"""How the verifier states a rule."""

import math
from collections.abc import Sequence
from typing import TypeVar

from ...models.errors import InvalidScheduleError

T = TypeVar("T")


def require(holds: object, fault: str) -> None:
    if not holds:
        raise InvalidScheduleError(fault)


def close(one_us: float, other_us: float) -> bool:
    """Equal but for floating-point rounding."""
    return math.isclose(one_us, other_us, rel_tol=1e-13, abs_tol=1e-6)


def at(items: Sequence[T], index: int, noun: str) -> T:
    if index >= len(items):
        raise InvalidScheduleError(f"there is no {noun} {index}")
    return items[index]
