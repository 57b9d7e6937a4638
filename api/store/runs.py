"""Jobs as a worker sees them.

Two workers may run one job, if the first only seemed dead. Either may improve the schedule, the
first to finish ends the job, and a finished job never changes.
"""

import gzip
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ..replies import UNFINISHED, Best, Problem
from ..settings import VERSION
from .database import Database, Session
from .rows import IS_UNFINISHED, Result


@dataclass(frozen=True)
class Run:
    task: str
    text: bytes
    time_limit_s: float
    attempt: int


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def start(self, job_id: str) -> Run | None:
        """None if there is nothing to do: the job is over, gone, or equal to a finished one."""
        with self._database.writing() as session:
            if not (row := _change(session, job_id)):
                return None
            # What an earlier run has found may be better than the equal job's result.
            if not row.best and copy_equal_result(session, job_id, row.owner, row.fingerprint):
                return None
            session.run(
                "UPDATE swot_jobs SET state = 'running', attempts = attempts + 1, "
                "release = :release, started_at = coalesce(started_at, :now) WHERE id = :id",
                id=job_id,
                release=VERSION,
                now=time.time(),
            )
            sql = "SELECT gzipped_json FROM swot_inputs WHERE job_id = :id"
            text = session.run(sql, id=job_id).scalar_one()
        return Run(row.task, gzip.decompress(text), row.time_limit_s, row.attempts + 1)

    def is_wanted(self, job_id: str) -> bool:
        with self._database.reading() as session:
            state = session.run("SELECT state FROM swot_jobs WHERE id = :id", id=job_id).scalar()
        return state in UNFINISHED

    def improve(self, job_id: str, result: Result) -> None:
        with self._database.writing() as session:
            if row := _change(session, job_id):
                _keep_better(session, row, result)

    def finish(self, job_id: str, outcome: Result | Problem) -> None:
        with self._database.writing() as session:
            if not (row := _change(session, job_id)):
                return
            if isinstance(outcome, Result):
                _keep_better(session, row, outcome)
            error = outcome.model_dump_json() if isinstance(outcome, Problem) else None
            session.run(
                "UPDATE swot_jobs SET state = :state, error = :error, finished_at = :now "
                "WHERE id = :id",
                id=job_id,
                state="failed" if error else "succeeded",
                error=error,
                now=time.time(),
            )

    def put_back(self, job_id: str) -> None:
        with self._database.writing() as session:
            if _change(session, job_id):
                session.run("UPDATE swot_jobs SET state = 'queued' WHERE id = :id", id=job_id)


def find_equal(session: Session, owner: str, fingerprint: str) -> sa.Row[Any] | None:
    """Only the owner's, or speed would tell what others solve; only this release's best effort."""
    return session.run(
        "SELECT id, best FROM swot_jobs WHERE fingerprint = :fingerprint AND owner = :owner "
        "AND state = 'succeeded' AND release = :release LIMIT 1",
        fingerprint=fingerprint,
        owner=owner,
        release=VERSION,
    ).first()


def copy_equal_result(session: Session, job_id: str, owner: str, fingerprint: str) -> bool:
    """Finish a job with the result of an equal one, if there is one."""
    if not (equal := find_equal(session, owner, fingerprint)):
        return False
    copied = session.run(
        "INSERT INTO swot_schedules SELECT :id, gzipped_json FROM swot_schedules "
        "WHERE job_id = :equal RETURNING job_id",
        id=job_id,
        equal=equal.id,
    )
    if not copied.all():  # it has just been deleted
        return False
    session.run(
        "UPDATE swot_jobs SET state = 'succeeded', from_store = TRUE, best = :best, "
        "finished_at = :now WHERE id = :id",
        id=job_id,
        best=equal.best,
        now=time.time(),
    )
    return True


def change_unfinished(session: Session, condition: str, **values: Any) -> Sequence[sa.Row[Any]]:
    """Lock these jobs' rows, and count and announce the change that is about to be made."""
    rows = session.run(
        f"UPDATE swot_jobs SET revision = revision + 1 WHERE {condition} AND {IS_UNFINISHED} "
        "RETURNING id, sweep_id, owner, fingerprint, task, time_limit_s, attempts, best",
        **values,
    ).all()
    session.changed.update(topic for row in rows for topic in (row.id, row.sweep_id) if topic)
    return rows


def _change(session: Session, job_id: str) -> sa.Row[Any] | None:
    return next(iter(change_unfinished(session, "id = :id", id=job_id)), None)


def _ranking(best: Best) -> tuple[float, float]:
    return best.completion_time_us, -best.lower_bound_us


def _keep_better(session: Session, row: sa.Row[Any], result: Result) -> None:
    """A run that was taken over starts afresh, and must not undo what the last one found."""
    new = result.best
    if row.best and _ranking(Best.model_validate_json(row.best)) < _ranking(new):
        return
    session.run(
        "INSERT INTO swot_schedules VALUES (:id, :text) "
        "ON CONFLICT (job_id) DO UPDATE SET gzipped_json = excluded.gzipped_json",
        id=row.id,
        text=result.gzipped_json,
    )
    sql = "UPDATE swot_jobs SET best = :best WHERE id = :id"
    session.run(sql, id=row.id, best=new.model_dump_json())
