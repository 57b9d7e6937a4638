"""One collective of a job."""

from typing import Annotated, Literal, Self, TypeAlias, get_args

import numpy as np
from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from . import limits
from .base import Count, Input, Many, Position, one_of
from .circuit import Circuit
from .quantities import Size, Time

Kind: TypeAlias = Literal[
    "allreduce", "reduce_scatter", "allgather", "alltoall", "alltoallv",
    "broadcast", "reduce", "sendrecv", "custom", "compute",
]  # fmt: skip

ELEMENT_BYTES = {
    "float64": 8, "float32": 4, "float16": 2, "bfloat16": 2, "float8_e4m3fn": 1, "float8_e5m2": 1,
    "int64": 8, "int32": 4, "int16": 2, "int8": 1, "uint64": 8, "uint32": 4, "uint16": 2,
    "uint8": 1, "bool": 1, "complex64": 8, "complex128": 16,
}  # fmt: skip
DTYPE_ALIASES = {
    "double": "float64", "float": "float32", "half": "float16", "long": "int64", "int": "int32",
    "short": "int16", "fp64": "float64", "fp32": "float32", "fp16": "float16", "bf16": "bfloat16",
}  # fmt: skip

ALGORITHMS: dict[Kind, tuple[str, ...]] = {
    "allreduce": ("ring", "halving_doubling", "recursive_doubling"),
    "reduce_scatter": ("ring", "halving_doubling"),
    "allgather": ("ring", "halving_doubling"),
    "alltoall": ("pairwise", "bruck"),
    "alltoallv": ("pairwise",),
    "broadcast": ("binomial_tree", "ring"),
    "reduce": ("binomial_tree", "ring"),
    "sendrecv": ("direct",),
}
_ALGORITHM_NAMES = ["auto", *dict.fromkeys(name for names in ALGORITHMS.values() for name in names)]

# The fields that only some kinds take, and those kinds.
_KINDS_WITH: dict[str, set[Kind]] = {
    "size": set(ALGORITHMS) - {"alltoallv"},
    "matrix": {"alltoallv"},
    "matrices": {"alltoallv"},
    "pairs": {"sendrecv"},
    "steps": {"custom"},
    "groups": set(ALGORITHMS),
}


def _rows(value: object) -> object:
    if isinstance(value, str):
        raise ValueError(
            "must be rows of byte counts. A path works only in a job file that is read locally, "
            "with `swot solve` or `swot.load`"
        )
    return value.tolist() if isinstance(value, np.ndarray) else value


_Side = Field(max_length=limits.MATRIX_SIDE)
Matrix = Annotated[Many[Annotated[Many[Size], _Side]], _Side, BeforeValidator(_rows)]


class CustomStep(Input):
    circuit: Circuit
    size: Annotated[Size, Field(gt=0)]
    after: Many[Position] | None = None


class GroupPattern(Input):
    """All nodes, in groups of `size` whose members are `stride` apart."""

    size: Count
    stride: Count = 1

    def members(self, nodes: int) -> list[list[int]]:
        grid = np.arange(nodes).reshape(-1, self.size, self.stride).swapaxes(1, 2)
        return list(grid.reshape(-1, self.size).tolist())


Groups = Annotated[
    Annotated[GroupPattern, Tag("<pattern>")]
    | Annotated[
        Many[Annotated[Many[Position], Field(min_length=1)]],
        Field(min_length=1),
        Tag("<lists>"),
    ],
    Discriminator(lambda value: "<lists>" if isinstance(value, list | tuple) else "<pattern>"),
]


class Collective(Input):
    kind: Annotated[Kind, one_of(get_args(Kind))]
    name: Annotated[str, Field(max_length=200)] | None = None
    size: Size | None = None
    dtype: Annotated[str, one_of(ELEMENT_BYTES, **DTYPE_ALIASES)] = "float32"
    algorithm: Annotated[
        str, one_of(_ALGORITHM_NAMES, rabenseifner="halving_doubling", tree="binomial_tree")
    ] = "auto"
    matrix: Matrix | None = None
    matrices: Many[Matrix] | None = None
    pairs: Many[tuple[Position, Position]] | None = None
    root: Position = 0
    steps: Annotated[Many[CustomStep], Field(max_length=limits.STEPS)] | None = None
    groups: Groups | None = None
    after: Many[Position] | None = None
    delay: Time = 0.0

    @property
    def element_bytes(self) -> int:
        return 1 if self.kind == "custom" else ELEMENT_BYTES[self.dtype]

    @property
    def elements(self) -> int:
        return (self.size or 0) // self.element_bytes

    @property
    def timeless(self) -> Self:
        """The same for collectives that differ only in when they run."""
        return self.model_copy(update={"name": None, "after": None, "delay": 0.0})

    def matrix_of(self, group: int) -> tuple[tuple[int, ...], ...]:
        return self.matrices[group] if self.matrices else self.matrix or ()

    def members(self, nodes: int) -> list[list[int]]:
        """The nodes of each group, in the order of their positions."""
        if self.groups is None:
            return [list(range(nodes))]
        if isinstance(self.groups, GroupPattern):
            return self.groups.members(nodes)
        return [list(group) for group in self.groups]

    @model_validator(mode="after")
    def _check_fields_of_kind(self) -> Self:
        for field, kinds in _KINDS_WITH.items():
            given = getattr(self, field) is not None
            if given and self.kind not in kinds:
                raise ValueError(f"{self.kind} takes no `{field}`")
            if not given and self.kind in kinds and field in ("size", "pairs", "steps"):
                raise ValueError(f"{self.kind} needs `{field}`")
        if self.kind == "alltoallv" and (self.matrix is None) == (self.matrices is None):
            raise ValueError("alltoallv needs either `matrix` or `matrices`")
        if self.root and self.kind not in ("broadcast", "reduce"):
            raise ValueError(f"{self.kind} takes no `root`")
        known = ("auto", *ALGORITHMS.get(self.kind, ()))
        if self.algorithm not in known:
            raise ValueError(
                f"{self.kind} has no `algorithm` {self.algorithm!r}; use one of: {', '.join(known)}"
            )
        if self.pairs and len(set(self.pairs)) < len(self.pairs):
            raise ValueError("`pairs` lists a pair twice")
        if any(source == destination for source, destination in self.pairs or ()):
            raise ValueError("`pairs` has a position that sends to itself")
        return self

    @model_validator(mode="after")
    def _check_whole_elements(self) -> Self:
        element = self.element_bytes
        cause = f"not a whole number of {self.dtype} elements; for plain bytes use dtype uint8"
        if (self.size or 0) % element:
            raise ValueError(f"`size` is {self.size} bytes, {cause}")
        for matrix in self.matrices or ([self.matrix] if self.matrix else []):
            for row, sizes in enumerate(matrix):
                if len(sizes) != len(matrix):
                    raise ValueError(
                        f"the matrix has {len(matrix)} rows but row {row} has {len(sizes)} columns"
                    )
            for row, column in np.argwhere(np.array(matrix) % element)[:1]:
                raise ValueError(f"`matrix[{row}][{column}]` is {cause}")
        return self
