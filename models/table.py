"""An array of integers, packed small enough to stand in a JSON file."""

import base64
import math
import zlib
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from . import limits
from .base import Ints, Position, Record


class Table(Record):
    """Little-endian signed integers of `width` bytes, row by row, under zlib and base64."""

    shape: Annotated[tuple[Position, ...], Field(min_length=1, max_length=3)]
    width: Literal[1, 2, 4, 8]
    data: str

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if math.prod(max(side, 1) for side in self.shape) > limits.TABLE_CELLS:
            raise ValueError(f"has more than the limit of {limits.TABLE_CELLS} cells")
        return self

    @classmethod
    def of(cls, values: Ints) -> Self:
        packed = values.astype(
            np.min_scalar_type(-1 - int(values.max(initial=0))).newbyteorder("<")
        )
        data = base64.b64encode(zlib.compress(packed.tobytes(), 3)).decode()
        return cls.model_validate({"shape": values.shape, "width": packed.itemsize, "data": data})

    def unpack(self) -> Ints:
        """Raises ValueError if the data is damaged or does not fill the shape."""
        expected = math.prod(self.shape) * self.width
        try:
            raw = zlib.decompressobj().decompress(base64.b64decode(self.data), expected + 1)
        except zlib.error as error:
            raise ValueError(f"a table is damaged: {error}") from None
        if len(raw) != expected:
            raise ValueError("a table does not fill its shape")
        return np.frombuffer(raw, f"<i{self.width}").reshape(self.shape)
