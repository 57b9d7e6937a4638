"""Sweeps, whose points are ordinary jobs."""

from typing import Any

import sqlalchemy as sa

from ..problems import Refusal
from ..replies import SweepStatus
from .database import Database, Session
from .jobs import Jobs, earlier_request
from .rows import IS_UNFINISHED, NewSweep, new_id, pack, status_of


class Sweeps:
    def __init__(self, database: Database, jobs: Jobs) -> None:
        self._database, self._jobs = database, jobs

    def add(self, owner: str, sweep: NewSweep, request_key: str | None) -> SweepStatus:
        with self._database.writing() as session:
            sweep_id = earlier_request(
                session, "swot_sweeps", owner, request_key, sweep.fingerprint
            )
            if not sweep_id:
                sweep_id = new_id()
                session.insert(
                    "swot_sweeps",
                    id=sweep_id,
                    owner=owner,
                    request_key=request_key,
                    fingerprint=sweep.fingerprint,
                    held_fixed=sweep.held_fixed,
                    gzipped_json=pack(sweep.text.encode()),
                )
                self._jobs.insert(session, owner, sweep.points, sweep_id=sweep_id)
            return _status(session, owner, sweep_id)

    def input(self, owner: str, sweep_id: str) -> bytes:
        """The sweep's gzipped JSON."""
        with self._database.reading() as session:
            return bytes(_row(session, owner, sweep_id, "gzipped_json").gzipped_json)

    def status(self, owner: str, sweep_id: str) -> SweepStatus:
        with self._database.reading() as session:
            return _status(session, owner, sweep_id)

    def progress(self, owner: str, sweep_id: str) -> tuple[bool, int]:
        """Whether it has finished, and its revision."""
        with self._database.reading() as session:
            _row(session, owner, sweep_id)
            row = session.run(
                f"SELECT count(*) FILTER (WHERE {IS_UNFINISHED}) AS unfinished, "
                "sum(revision) AS revision FROM swot_jobs WHERE sweep_id = :id",
                id=sweep_id,
            ).one()
        return not row.unfinished, row.revision or 0

    def cancel(self, owner: str, sweep_id: str) -> SweepStatus:
        self._jobs.cancel_where("sweep_id", owner, sweep_id)
        return self.status(owner, sweep_id)

    def delete(self, owner: str, sweep_id: str) -> None:
        self.cancel(owner, sweep_id)
        with self._database.writing() as session:
            session.run("DELETE FROM swot_sweeps WHERE id = :id", id=sweep_id)


def _row(session: Session, owner: str, sweep_id: str, column: str = "id") -> sa.Row[Any]:
    sql = f"SELECT {column} FROM swot_sweeps WHERE id = :id AND owner = :owner"
    row = session.run(sql, id=sweep_id, owner=owner).first()
    if not row:
        raise Refusal("not-found", f"there is no sweep {sweep_id}")
    return row


def _status(session: Session, owner: str, sweep_id: str) -> SweepStatus:
    held_fixed = _row(session, owner, sweep_id, "held_fixed").held_fixed
    rows = session.run("SELECT * FROM swot_jobs WHERE sweep_id = :id ORDER BY id", id=sweep_id)
    points = tuple(map(status_of, rows.all()))
    running = not all(point.finished for point in points)
    cancelled = any(point.state == "cancelled" for point in points)
    return SweepStatus(
        id=sweep_id,
        state="running" if running else "cancelled" if cancelled else "succeeded",
        revision=sum(point.revision for point in points),
        held_fixed=held_fixed,
        points=points,
    )
