"""Connections and transactions, alike on SQLite and PostgreSQL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from platformdirs import user_data_path

from ...models.errors import InputError
from ..problems import Refusal
from .signals import Signals

_WAIT_S = 10
_statement = cache(sa.text)


class StoreUnavailableError(Refusal):
    def __init__(self, cause: object) -> None:
        super().__init__("unavailable", "the job store is out of reach or full; try again later")
        self.cause = " ".join(str(cause).split())  # for the log: it may name hosts and paths


class Session:
    """Plain SQL on one connection."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.changed: set[str] = set()

    def run(self, sql: str, **values: Any) -> sa.CursorResult[Any]:
        return self.connection.execute(_statement(sql), values)

    def insert(self, table: str, **row: Any) -> None:
        self.run(f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", **row)

    def lock(self, name: str) -> None:
        """Take turns until the transaction ends. SQLite has one writer as it is."""
        if self.connection.dialect.name == "postgresql":
            self.run("SELECT pg_advisory_xact_lock(hashtext(:name))", name=f"swot {name}")


class Database:
    def __init__(self, url: str | None) -> None:
        self.url = _parse(url) if url else _default_url()
        self.embedded = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite(self.url) if self.embedded else _postgresql(self.url)
        self.signals = Signals(None if self.embedded else self.engine)
        self.write_failed = False
        self._file = self._identify_file()

    def __str__(self) -> str:
        return self.url.set(query={}).render_as_string(hide_password=True)

    @property
    def clock(self) -> str:
        """SQL for the Unix time by the database's clock, which all machines share."""
        if self.embedded:
            return "((julianday('now') - 2440587.5) * 86400)"
        return "extract(epoch FROM clock_timestamp())"

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with unavailable_on_failure(), self.engine.connect() as connection:
            yield Session(connection)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A transaction that is on disk when it ends. Watchers of its `changed` are then told."""
        try:
            with unavailable_on_failure(), self.engine.begin() as connection:
                session = Session(connection)
                if self.embedded:
                    if self._identify_file() != self._file:  # writes would go to a deleted file
                        raise StoreUnavailableError("the file was removed or replaced; restart")
                    session.run("BEGIN IMMEDIATE")
                yield session
                self.signals.tell_other_processes(connection, session.changed)
        except StoreUnavailableError:
            self.write_failed = True
            raise
        self.write_failed = False
        self.signals.tell_this_process(session.changed)

    def close(self) -> None:
        self.signals.close()
        self.engine.dispose()

    def _identify_file(self) -> int | None:
        path = Path(self.url.database or "")
        return path.stat().st_ino if self.embedded and path.exists() else None


@contextmanager
def unavailable_on_failure() -> Iterator[None]:
    try:
        yield
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        raise StoreUnavailableError(getattr(error, "orig", error)) from error


def _default_url() -> sa.URL:
    return sa.URL.create("sqlite", database=str(user_data_path("swot") / "jobs.sqlite"))


def _parse(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
        backend = url.get_backend_name()
    except (sa.exc.ArgumentError, ValueError):
        backend = None
    if backend in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if backend == "sqlite" and url.database and url.database != ":memory:":
        return sa.URL.create("sqlite", database=str(Path(url.database).expanduser().absolute()))
    raise InputError(
        "SWOT_DATABASE_URL: write it like sqlite:////data/jobs.sqlite or "
        "postgresql://user:password@host/database"
    )


def _sqlite(url: sa.URL) -> sa.Engine:
    path = Path(url.database or "")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    options = {"timeout": _WAIT_S, "isolation_level": "IMMEDIATE"}
    engine = sa.create_engine(url, connect_args=options, pool_size=16, max_overflow=-1)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql(url: sa.URL) -> sa.Engine:
    # Without these, a host that has vanished would hold a connection for many minutes.
    options = {
        "connect_timeout": 5,
        "keepalives_idle": _WAIT_S,
        "keepalives_interval": 2,
        "tcp_user_timeout": 2 * _WAIT_S * 1000,
        "application_name": "swot",
    }
    engine = sa.create_engine(
        url,
        connect_args={name: value for name, value in options.items() if name not in url.query},
        pool_size=8,
        max_overflow=8,
        pool_timeout=_WAIT_S,
        pool_pre_ping=True,
    )

    @sa.event.listens_for(engine, "connect")
    def free_the_locks_of_a_frozen_process(connection: Any, _: object) -> None:
        connection.execute(f"SET idle_in_transaction_session_timeout = '{2 * _WAIT_S}s'")
        connection.commit()

    return engine
