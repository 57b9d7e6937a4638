"""What the service answers with, besides schedules and plans. Server and client share it."""

from datetime import datetime
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

State: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[State, ...] = ("queued", "running")
Export: TypeAlias = Literal["gantt.svg", "gantt.png", "perfetto"]

SOLVE_TIME_HEADER = "Swot-Solve-Seconds"
STATE_HEADER = "Swot-Job-State"
PROBLEM_TYPE_PREFIX = "urn:swot:problem:"


class Reply(BaseModel):
    """Unknown keys are ignored, so that a client can talk to a later server."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Fault(Reply):
    field: str
    cause: str


class Problem(Reply):
    """An RFC 9457 problem document."""

    type: str = Field(examples=[f"{PROBLEM_TYPE_PREFIX}invalid-input"])
    title: str
    status: int
    detail: str
    errors: tuple[Fault, ...] = ()

    @property
    def kind(self) -> str:
        return self.type.removeprefix(PROBLEM_TYPE_PREFIX)


class Best(Reply):
    """The figures of a job's best schedule so far."""

    completion_time_us: float
    exposed_us: float
    lower_bound_us: float
    gap: float
    status: Literal["optimal", "feasible"]
    one_shot_us: float | None
    strawman_us: float | None
    ideal_us: float | None
    algorithm: str
    algbw_gb_per_s: float | None
    busbw_gb_per_s: float | None
    scratch_bytes: int
    solve_time_s: float
    digest: str


class JobStatus(Reply):
    id: str
    state: State
    title: str = Field(description="The job in a few words")
    revision: int = Field(description="Goes up with each change of state and each better schedule")
    attempts: int = Field(description="How many times a worker has started on it")
    from_store: bool = Field(description="Whether the result of an equal job was reused")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    best: Best | None
    error: Problem | None
    sweep: str | None
    position: int | None = Field(description="In a sweep, this point's place")
    values: dict[str, Any] | None = Field(description="In a sweep, this point's values")

    @property
    def finished(self) -> bool:
        return self.state not in UNFINISHED


class JobPage(Reply):
    jobs: tuple[JobStatus, ...]
    next: str | None = Field(description="Pass this as `before` for the next page")


class SweepStatus(Reply):
    """A sweep has `succeeded` once every point has an outcome, even if some have failed."""

    id: str
    state: Literal["running", "succeeded", "cancelled"]
    revision: int
    held_fixed: str | None
    points: tuple[JobStatus, ...]

    @property
    def finished(self) -> bool:
        return self.state != "running"


class Verdict(Reply):
    valid: Literal[True]
    digest: str
    completion_time_us: float


class Health(Reply):
    status: Literal["ok"]
    version: str
    workers: int = Field(description="Live processes that solve jobs")
