"""Where each block goes. docs/flows.md defines these forms, which never change meaning.

A flow speaks of positions in a group and of hops. A hop is one message from each sender to its
peer; a schedule says which steps carry it.
"""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from . import limits
from .base import Many, Record
from .symmetry import Symmetry
from .table import Table

NO_HOP = -1
Lanes = Annotated[Many[Annotated[int, Field(ge=0, le=limits.BYTES)]], Field(min_length=1)]


class Trees(Record):
    """Each lane of each block is summed up a tree to its owner, copied down one, or both.

    Tables are [lane, block, position]: the hop on which that position sends its sum (`inward`) or
    gets its copy (`outward`). With a symmetry they list block 0 alone.
    """

    type: Literal["trees"] = "trees"
    symmetry: Symmetry | None = None
    lanes: Lanes
    inward: Table | None = None
    outward: Table | None = None


class Routes(Record):
    """Each parcel, a row of (source, destination, elements), follows its row of hops in `paths`.

    With a symmetry, only the parcels for position 0 are listed.
    """

    type: Literal["routes"] = "routes"
    symmetry: Symmetry | None = None
    parcels: Table
    paths: Table


class Sums(Record):
    """An allreduce in which many positions work out the same sum, all in the same order.

    Value `lane * positions + position` is that position's input; each other value is the sum of
    those that name it in `parents`. A row (value, position, hop) of `holdings` says that the
    position receives the value, or with no hop adds it up.
    """

    type: Literal["sums"] = "sums"
    lanes: Lanes
    parents: Table
    holdings: Table


AnyFlow: TypeAlias = Trees | Routes | Sums
Flow = Annotated[AnyFlow, Field(discriminator="type")]
