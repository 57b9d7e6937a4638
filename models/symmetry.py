"""A rule for multiplying positions, so that one block's way stands for every block's."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from . import limits
from .base import Ints, Record


class Digit(Record):
    radix: Annotated[int, Field(ge=2, le=limits.NODES)]
    twist: Annotated[int, Field(ge=1, le=limits.NODES)] = 1


class Symmetry(Record):
    """A finite group on positions, written in mixed radix with the lowest digit first.

    Digits add, each modulo its radix. A digit with a twist `t` first multiplies the right factor's
    next lower digit by `t` to the power of its own value in the left factor.
    """

    digits: Annotated[tuple[Digit, ...], Field(min_length=1, max_length=16)]

    @model_validator(mode="after")
    def _check_group(self) -> Self:
        for lower, digit in zip((None, *self.digits), self.digits, strict=False):
            if digit.twist != 1 and (
                lower is None or lower.twist != 1 or pow(digit.twist, digit.radix, lower.radix) != 1
            ):
                raise ValueError(f"the twist {digit.twist} does not give a group")
        return self

    @classmethod
    def of(cls, *radices: int) -> Self:
        return cls(digits=tuple(Digit(radix=radix) for radix in radices))

    @property
    def order(self) -> int:
        return math.prod(digit.radix for digit in self.digits)

    def times(self, left: Ints | int, right: Ints | int) -> Ints:
        lefts, rights = self._split(left), self._split(right)
        return self._join([a + b for a, b in zip(lefts, self._twist(lefts, rights), strict=True)])

    def inverse(self, element: Ints | int) -> Ints:
        negated = [-value for value in self._split(element)]
        return self._join(self._twist(negated, negated))

    def _twist(self, lefts: list[Ints], rights: list[Ints]) -> list[Ints]:
        twisted = list(rights)
        for place, digit in enumerate(self.digits):
            if digit.twist != 1:
                lower = self.digits[place - 1].radix
                powers = np.array(
                    [pow(digit.twist, n, lower) for n in range(digit.radix)], np.int32
                )
                twisted[place - 1] = rights[place - 1] * powers[lefts[place]]
        return twisted

    def _split(self, element: Ints | int) -> list[Ints]:
        rest, values = np.asarray(element, np.int32), []
        for digit in self.digits[:-1]:
            rest, value = np.divmod(rest, digit.radix)
            values.append(value)
        return [*values, rest]

    def _join(self, values: list[Ints]) -> Ints:
        element = values[-1] % self.digits[-1].radix
        for digit, value in zip(self.digits[-2::-1], values[-2::-1], strict=True):
            element = element * digit.radix + value % digit.radix
        return element
