"""What ranks and the controller say to each other: one JSON object a line, after a handshake.

A *slot* is one planned call of one group, or one pair of a `sendrecv`. In each iteration of the
plan, the controller either grants a slot to a call or skips it, and tells all its members alike.
"""

import hmac
from typing import Annotated, Literal, NamedTuple, TypeAlias

from pydantic import Field, TypeAdapter

from ..models.base import Record
from ..models.errors import InputError
from ..models.wiring import Cable

VERSION = b"swot-1\r\n"
PROOF_BYTES = NONCE_BYTES = 32
LINE_BYTES = 2**29
SHORTEST_TOKEN = 16
HEARTBEATS_PER_TIMEOUT = 5
NOT_PLANNED = "not in the plan"
FOREVER = 2**62
"""The iteration in which a switch that never changes is said to be lit."""

Family: TypeAlias = Literal[
    "allreduce", "reduce_scatter", "allgather", "alltoall", "broadcast", "reduce",
    "pair", "sendrecv", "custom",
]  # fmt: skip
REDUCING: tuple[Family, ...] = ("allreduce", "reduce_scatter", "reduce")
Address: TypeAlias = tuple[str, int]


class Place(NamedTuple):
    """Where one transfer stands on a switch. The servers' own links have no switch or setting."""

    switch: int | None
    setting: int | None
    piece: int
    receives: bool


class Shape(Record):
    """A call as one rank sees it. `members` are sorted nodes, or a pair's sender and receiver.

    `sizes` has the bytes of the whole buffer or of each member's block; for an alltoall, those
    sent and then those received.
    """

    family: Family
    members: tuple[int, ...]
    root: int | None = None
    element_bytes: int = 1
    sizes: tuple[int, ...]


class SlotPart(Record):
    key: str
    collective: int
    shape: Shape
    places: tuple[Place, ...]


class Report(Record):
    """How one rank's calls went. `packet` counts the uncovered ones, by call and cause."""

    planned_calls: int = 0
    packet_calls: int = 0
    packet: dict[str, int] = Field(default_factory=dict)


class Hello(Record):
    type: Literal["hello"] = "hello"
    rank: int
    digest: str
    cables: tuple[Cable, ...]
    listeners: tuple[tuple[int | None, Address], ...]
    slots: tuple[SlotPart, ...]


class Offer(Record):
    """A call that this rank has made. Calls on a channel are matched in order."""

    type: Literal["offer"] = "offer"
    number: int
    channel: str
    shape: Shape
    usable: bool = True
    tag: int | None = None  # a receive without one takes any
    eager: bool = False  # a send that its program expects to end without the receive
    collective: int | None = None  # for a program that follows the job itself


class Bypass(Record):
    """From now on, this rank's point-to-point messages on the channel take the packet network."""

    type: Literal["bypass"] = "bypass"
    channel: str


class Arrived(Record):
    """This rank has received all its pieces on the switch up to this one."""

    type: Literal["arrived"] = "arrived"
    switch: int
    iteration: int
    piece: int


class Done(Record):
    type: Literal["done"] = "done"
    slot: str
    iteration: int


class Heartbeat(Record):
    type: Literal["heartbeat"] = "heartbeat"
    operations: int = 0


class Leave(Record):
    type: Literal["leave"] = "leave"
    report: Report


class Abort(Record):
    type: Literal["abort"] = "abort"
    cause: str


class Welcome(Record):
    type: Literal["welcome"] = "welcome"
    timeout_s: float


class Start(Record):
    """Every rank has confirmed the digest. `slots` are those of this rank that can be granted."""

    type: Literal["start"] = "start"
    run: str
    listeners: dict[int, tuple[tuple[int | None, Address], ...]]
    slots: tuple[str, ...]


class Grant(Record):
    """A receive learns its message's `size` and `tag` here."""

    type: Literal["grant"] = "grant"
    number: int
    slot: str
    iteration: int
    size: int = 0
    tag: int | None = None


class Decline(Record):
    type: Literal["decline"] = "decline"
    number: int
    cause: str


class Skip(Record):
    type: Literal["skip"] = "skip"
    slot: str


class Lit(Record):
    type: Literal["lit"] = "lit"
    switch: int
    iteration: int
    setting: int


FromRank: TypeAlias = Hello | Offer | Bypass | Arrived | Done | Heartbeat | Leave | Abort
ToRank: TypeAlias = Welcome | Start | Grant | Decline | Skip | Lit | Heartbeat | Abort
FROM_RANK: TypeAdapter[FromRank] = TypeAdapter(Annotated[FromRank, Field(discriminator="type")])
TO_RANK: TypeAdapter[ToRank] = TypeAdapter(Annotated[ToRank, Field(discriminator="type")])


def encode(message: FromRank | ToRank) -> bytes:
    return message.model_dump_json().encode() + b"\n"


def proof(token: str, *words: object) -> bytes:
    """Shows that one holds the token, without sending it."""
    return hmac.digest(token.encode(), repr(words).encode(), "sha256")


def checked_token(token: str | None) -> str:
    token = (token or "").strip()
    if len(token) < SHORTEST_TOKEN:
        raise InputError(
            f"SWOT_TOKEN: give the controller and every rank the same secret of {SHORTEST_TOKEN} "
            "characters or more, such as from `openssl rand -hex 16`"
        )
    return token


def parse_address(text: str, field: str) -> Address:
    host, _, port = text.strip().rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65_535:
        raise InputError(f"{field}: write it like HOST:PORT, not {text[:100]!r}")
    return host.strip("[]"), int(port)
