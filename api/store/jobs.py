"""Jobs as their owner sees them."""

import json
import time
from collections.abc import Sequence
from typing import Any, get_args

import sqlalchemy as sa

from ..problems import Refusal
from ..replies import UNFINISHED, Best, JobPage, JobStatus, State
from ..settings import VERSION
from .database import Database, Session
from .queue import Queue
from .rows import IS_UNFINISHED, NewJob, Result, new_id, pack, status_of
from .runs import change_unfinished, copy_equal_result, find_equal


class Jobs:
    def __init__(self, database: Database, queue: Queue, max_queued: int) -> None:
        self._database, self._queue, self._max_queued = database, queue, max_queued

    def add(self, owner: str, job: NewJob, request_key: str | None) -> JobStatus:
        with self._database.writing() as session:
            job_id = earlier_request(session, "swot_jobs", owner, request_key, job.fingerprint)
            if not job_id:
                [job_id] = self.insert(session, owner, [job], request_key=request_key)
            return status_of(_row(session, owner, job_id))

    def insert(
        self,
        session: Session,
        owner: str,
        jobs: Sequence[NewJob],
        request_key: str | None = None,
        sweep_id: str | None = None,
    ) -> list[str]:
        sql = f"SELECT count(*) FROM swot_jobs WHERE {IS_UNFINISHED} AND owner = :owner"
        room = self._max_queued - session.run(sql, owner=owner).scalar_one()
        job_ids = sorted(new_id() for _ in jobs)
        for position, (job_id, job) in enumerate(zip(job_ids, jobs, strict=True)):
            now = time.time()
            error = job.error and Refusal("invalid-input", job.error).problem.model_dump_json()
            session.insert(
                "swot_jobs",
                id=job_id,
                owner=owner,
                request_key=request_key,
                fingerprint=job.fingerprint,
                release=VERSION,
                task=job.task,
                title=job.title,
                time_limit_s=job.time_limit_s,
                state="failed" if error else "queued",
                created_at=now,
                finished_at=now if error else None,
                error=error,
                sweep_id=sweep_id,
                position=position if sweep_id else None,
                point=job.point and json.dumps(job.point),
            )
            if error:
                continue
            session.insert("swot_inputs", job_id=job_id, gzipped_json=pack(job.text.encode()))
            if not copy_equal_result(session, job_id, owner, job.fingerprint):
                if (room := room - 1) < 0:
                    limit = self._max_queued
                    raise Refusal("busy", f"a key may have at most {limit} unfinished jobs")
                self._queue.put(session, job_id, owner, urgent=sweep_id is None)
        return job_ids

    def status(self, owner: str, job_id: str) -> JobStatus:
        with self._database.reading() as session:
            return status_of(_row(session, owner, job_id))

    def progress(self, owner: str, job_id: str) -> tuple[bool, int]:
        """Whether it has finished, and its revision."""
        with self._database.reading() as session:
            row = _row(session, owner, job_id)
        return row.state not in UNFINISHED, row.revision

    def page(self, owner: str, state: State | None, before: str | None, limit: int) -> JobPage:
        conditions = "owner = :owner"
        conditions += " AND state = :state" if state else ""
        conditions += " AND id < :before" if before else ""
        sql = f"SELECT * FROM swot_jobs WHERE {conditions} ORDER BY id DESC LIMIT :limit"
        with self._database.reading() as session:
            rows = session.run(sql, owner=owner, state=state, before=before, limit=limit + 1).all()
        jobs = tuple(map(status_of, rows[:limit]))
        return JobPage(jobs=jobs, next=jobs[-1].id if len(rows) > limit else None)

    def input(self, owner: str, job_id: str) -> bytes:
        """The job's gzipped JSON."""
        with self._database.reading() as session:
            row = _row(session, owner, job_id, "swot_inputs")
        if row.gzipped_json is None:
            raise Refusal("not-ready", "this point of the sweep makes no valid job")
        return bytes(row.gzipped_json)

    def result(self, owner: str, job_id: str) -> tuple[State, Result]:
        with self._database.reading() as session:
            row = _row(session, owner, job_id, "swot_schedules")
        if row.gzipped_json is None:
            raise no_schedule(status_of(row))
        return row.state, Result(Best.model_validate_json(row.best), row.gzipped_json)

    def equal_result(self, owner: str, fingerprint: str) -> Result | None:
        with self._database.reading() as session:
            equal = find_equal(session, owner, fingerprint)
        return self.result(owner, equal.id)[1] if equal else None

    def count_by_state(self) -> dict[str, int]:
        """Of all owners, for the metrics."""
        with self._database.reading() as session:
            rows = session.run("SELECT state, count(*) AS jobs FROM swot_jobs GROUP BY state").all()
        return dict.fromkeys(get_args(State), 0) | {row.state: row.jobs for row in rows}

    def cancel(self, owner: str, job_id: str) -> JobStatus:
        self.cancel_where("id", owner, job_id)
        return self.status(owner, job_id)

    def cancel_where(self, column: str, owner: str, identifier: str) -> None:
        condition = f"{column} = :id AND owner = :owner"
        with self._database.writing() as session:
            rows = change_unfinished(session, condition, id=identifier, owner=owner)
            session.run(
                "UPDATE swot_jobs SET state = 'cancelled', finished_at = :now "
                f"WHERE {condition} AND {IS_UNFINISHED}",
                id=identifier,
                owner=owner,
                now=time.time(),
            )
            self._queue.withdraw(session, [row.id for row in rows])

    def delete(self, owner: str, job_id: str) -> None:
        self.cancel(owner, job_id)
        with self._database.writing() as session:
            session.run("DELETE FROM swot_jobs WHERE id = :id", id=job_id)


def no_schedule(status: JobStatus) -> Refusal:
    cause = f": {status.error.detail}" if status.error else ""
    return Refusal("not-ready", f"the job has no schedule; its state is {status.state}{cause}")


def earlier_request(
    session: Session, table: str, owner: str, request_key: str | None, fingerprint: str
) -> str | None:
    """The id of what an idempotency key has already made. The owner's other requests now wait."""
    session.lock(owner)
    sql = f"SELECT id, fingerprint FROM {table} WHERE owner = :owner AND request_key = :key"
    row = session.run(sql, owner=owner, key=request_key).first() if request_key else None
    if row and row.fingerprint != fingerprint:
        raise Refusal("key-reused", "Idempotency-Key: was already used with a different body")
    return row.id if row else None


def _row(session: Session, owner: str, job_id: str, joined: str | None = None) -> sa.Row[Any]:
    join = f"LEFT JOIN {joined} ON job_id = id" if joined else ""
    sql = f"SELECT * FROM swot_jobs {join} WHERE id = :id AND owner = :owner"
    row = session.run(sql, id=job_id, owner=owner).first()
    if not row:
        raise Refusal("not-found", f"there is no job {job_id}")
    return row
