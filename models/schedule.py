"""The answer to a job."""

import hashlib
from functools import cached_property
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from . import limits
from .base import Many, Record
from .circuit import Circuit
from .flows import Flow
from .job import Job

Index = Annotated[int, Field(ge=0, lt=2**31)]
Bytes = Annotated[int, Field(ge=0, lt=2**62)]
Microseconds = Annotated[float, Field(ge=0, le=limits.SCHEDULE_US)]


class Step(Record):
    collective: Index
    circuit: Index
    bytes: Bytes
    after: Many[Index]


class Transmit(Record):
    """One piece of a step."""

    type: Literal["transmit"] = "transmit"
    step: Index
    bytes: Bytes
    start_us: Microseconds
    end_us: Microseconds


class Reconfigure(Record):
    type: Literal["reconfigure"] = "reconfigure"
    circuit: Index
    start_us: Microseconds
    end_us: Microseconds


Event: TypeAlias = Transmit | Reconfigure


class Timeline(Record):
    initial: Index | None
    events: Many[Annotated[Event, Field(discriminator="type")]]


class Baselines(Record):
    one_shot_us: Microseconds | None
    strawman_us: Microseconds | None
    ideal_us: Microseconds | None


class Movement(Record):
    """Some groups of a collective (all, if null) follow a flow; `hops` lists each hop's steps."""

    groups: Many[Index] | None
    flow: Index
    hops: Many[Many[Index]]


class Contender(Record):
    """How an algorithm did on one collective alone. One ruled out unscheduled has only a bound."""

    algorithm: str
    time_us: Microseconds | None
    lower_bound_us: Microseconds


class CollectiveResult(Record):
    algorithm: str | None
    ready_us: Microseconds
    end_us: Microseconds
    scratch_bytes: Bytes
    movements: Many[Movement]
    contenders: Many[Contender] = ()


class Schedule(Record):
    format: Literal[1] = 1
    job: Job
    completion_time_us: Microseconds
    exposed_us: Microseconds = Field(description="The completion time less that of compute alone")
    lower_bound_us: Microseconds
    graph_lower_bound_us: Microseconds
    status: Literal["optimal", "feasible"]
    baselines: Baselines
    assumed: dict[str, str]
    collectives: Many[CollectiveResult]
    circuits: Many[Circuit]
    steps: Annotated[Many[Step], Field(max_length=limits.STEPS)]
    switches: Many[Timeline]
    local: Many[Transmit]
    flows: Many[Flow]
    # Kept out of the file, so that the same job always gives the same bytes.
    solve_time_s: float | None = Field(default=None, exclude=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schedule) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def digest(self) -> str:
        """Ties a plan to its schedule: SHA-256 of the compact JSON, less defaults and `assumed`."""
        text = self.model_dump_json(exclude_defaults=True, exclude={"assumed"})
        return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"

    @property
    def gap(self) -> float:
        """The share of the completion time that is not proved necessary."""
        took = self.completion_time_us
        return max(0.0, 1 - self.lower_bound_us / took) if took else 0.0
