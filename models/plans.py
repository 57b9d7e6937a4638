"""What is installed: one shim plan on each node, and the controller plan. See docs/plans.md."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from .base import Record
from .circuit import Circuit
from .collective import Kind
from .job import Start
from .schedule import Bytes, Index, Microseconds
from .wiring import Cable

Buffer: TypeAlias = Literal["data", "input", "output", "scratch"]
Range: TypeAlias = tuple[Buffer, Bytes, Bytes]
"""A buffer, an offset and a length in bytes. A list of ranges is read as one run of bytes."""


class Transfer(Record):
    """This rank's half of one piece. The peer's half has the same `switch` and `piece`.

    `switch` is null on a server's own links. `piece` is the event's position on that switch, and
    `setting` the position of the setting that the switch must have confirmed. Every pair of the
    piece's circuit takes part, even with no ranges.
    """

    type: Literal["send", "receive"]
    step: Index
    switch: Index | None
    piece: Index
    setting: Index | None
    peer: Index
    ranges: tuple[Range, ...]
    after: tuple[Index, ...]
    start_us: Microseconds
    end_us: Microseconds


class Combine(Record):
    """Local work: copy `sources` over `ranges`, or reduce them into `ranges`."""

    type: Literal["copy", "reduce"]
    ranges: tuple[Range, ...]
    sources: tuple[Range, ...]
    after: tuple[Index, ...]


Operation: TypeAlias = Transfer | Combine


class Call(Record):
    """One collective as one rank runs it.

    An operation may start once those in its `after`, all earlier in the list, have ended. Kinds
    that reduce or copy work in place on `data`; the others read `input` and write `output`.
    `blocks` gives, for each of those buffers, the lengths of its consecutive blocks.
    """

    collective: Index
    kind: Kind
    dtype: str
    group: tuple[Index, ...]
    root: Index
    after: tuple[Index, ...]
    delay_us: Microseconds
    blocks: dict[Buffer, tuple[Bytes, ...]]
    scratch_bytes: Bytes
    operations: tuple[Annotated[Operation, Field(discriminator="type")], ...]


class ShimPlan(Record):
    """`calls` has every collective of the job; where this rank takes no part, `group` is empty."""

    format: Literal[1] = 1
    digest: str
    rank: Index
    nodes: Index
    start: Start
    cables: tuple[Cable, ...]
    calls: tuple[Call, ...]


class Arrival(Record):
    """A piece has ended once every receiver of its `circuit` has it."""

    piece: Index
    step: Index
    collective: Index
    circuit: Index


class Setting(Record):
    """Cross-connects to set once the pieces in `after`, those of the last setting, have ended."""

    circuit: Index
    after: tuple[Arrival, ...]
    start_us: Microseconds | None = Field(description="Null for a setting made beforehand")


class SwitchPlan(Record):
    """`final` lists the pieces of the last setting, which must end before the plan runs again."""

    duplex: bool
    dark_us: Microseconds
    cables: tuple[Cable, ...]
    settings: tuple[Setting, ...]
    final: tuple[Arrival, ...]


class ControllerPlan(Record):
    format: Literal[1] = 1
    digest: str
    nodes: Index
    start: Start
    circuits: tuple[Circuit, ...]
    switches: tuple[SwitchPlan, ...]
