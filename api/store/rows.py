"""What goes into the store and what comes out."""

import gzip
import json
import secrets
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..replies import UNFINISHED, Best, JobStatus, Problem

if TYPE_CHECKING:  # child processes use this module, and no database
    from sqlalchemy import Row

IS_UNFINISHED = f"state IN {UNFINISHED}"


@dataclass(frozen=True)
class NewJob:
    """A checked job, or a sweep's point that makes no valid job and has an `error` instead."""

    task: str = "solve"
    text: str = ""
    fingerprint: str = ""
    title: str = ""
    time_limit_s: float = 0.0
    point: dict[str, Any] | None = None
    error: str | None = None


@dataclass(frozen=True)
class NewSweep:
    text: str
    fingerprint: str
    held_fixed: str | None
    points: list[NewJob]


@dataclass(frozen=True)
class Result:
    best: Best
    gzipped_json: bytes


def new_id() -> str:
    """Ids sort by age."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(6)}"


def pack(text: bytes) -> bytes:
    return gzip.compress(text, compresslevel=1, mtime=0)


def status_of(row: "Row[Any]") -> JobStatus:
    return JobStatus.model_validate(
        {
            **row._mapping,
            "best": row.best and Best.model_validate_json(row.best),
            "error": row.error and Problem.model_validate_json(row.error),
            "sweep": row.sweep_id,
            "values": row.point and json.loads(row.point),
        }
    )
