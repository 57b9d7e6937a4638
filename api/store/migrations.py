"""The store's tables, by version. A released migration never changes: add another."""

from collections.abc import Sequence

from ...models.errors import InputError
from .database import Database

_FIRST = (
    """CREATE TABLE swot_sweeps (
        id TEXT PRIMARY KEY,
        owner TEXT NOT NULL,
        request_key TEXT,
        fingerprint TEXT NOT NULL,
        held_fixed TEXT,
        gzipped_json BYTEA NOT NULL,
        UNIQUE (owner, request_key)
    )""",
    """CREATE TABLE swot_jobs (
        id TEXT PRIMARY KEY,
        owner TEXT NOT NULL,
        request_key TEXT,
        fingerprint TEXT NOT NULL,
        release TEXT NOT NULL,
        task TEXT NOT NULL,
        title TEXT NOT NULL,
        time_limit_s DOUBLE PRECISION NOT NULL,
        state TEXT NOT NULL,
        revision INTEGER NOT NULL DEFAULT 0,
        attempts INTEGER NOT NULL DEFAULT 0,
        from_store BOOLEAN NOT NULL DEFAULT FALSE,
        created_at DOUBLE PRECISION NOT NULL,
        started_at DOUBLE PRECISION,
        finished_at DOUBLE PRECISION,
        best TEXT,
        error TEXT,
        sweep_id TEXT REFERENCES swot_sweeps ON DELETE CASCADE,
        position INTEGER,
        point TEXT,
        UNIQUE (owner, request_key)
    )""",
    "CREATE INDEX swot_jobs_by_owner ON swot_jobs (owner, id)",
    "CREATE INDEX swot_jobs_by_state ON swot_jobs (state, owner, id)",
    "CREATE INDEX swot_jobs_by_fingerprint ON swot_jobs (fingerprint, owner, state)",
    "CREATE INDEX swot_jobs_by_sweep ON swot_jobs (sweep_id, id)",
    """CREATE TABLE swot_inputs (
        job_id TEXT PRIMARY KEY REFERENCES swot_jobs ON DELETE CASCADE,
        gzipped_json BYTEA NOT NULL
    )""",
    """CREATE TABLE swot_schedules (
        job_id TEXT PRIMARY KEY REFERENCES swot_jobs ON DELETE CASCADE,
        gzipped_json BYTEA NOT NULL
    )""",
    """CREATE TABLE swot_processes (
        id TEXT PRIMARY KEY,
        solves BOOLEAN NOT NULL,
        alive_until DOUBLE PRECISION NOT NULL
    )""",
)

MIGRATIONS: tuple[Sequence[str], ...] = (_FIRST,)


def migrate(database: Database, migrations: Sequence[Sequence[str]] = MIGRATIONS) -> None:
    """Bring the store up to date, wholly or not at all. Many processes may try at once."""
    with database.writing() as session:
        session.lock("migrations")
        session.run("CREATE TABLE IF NOT EXISTS swot_versions (version INTEGER PRIMARY KEY)")
        found = session.run("SELECT max(version) FROM swot_versions").scalar() or 0
        if found > len(migrations):
            raise InputError(
                f"{database} was written by a later release: it has version {found}, and this "
                f"release knows up to {len(migrations)}. Upgrade swot"
            )
        for version, statements in enumerate(migrations[found:], start=found + 1):
            for statement in statements:
                session.run(statement)
            session.run("INSERT INTO swot_versions VALUES (:version)", version=version)
