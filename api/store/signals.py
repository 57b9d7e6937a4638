"""Hints that something has changed, so that nobody waits for the next poll. They may be lost."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

_CHANNEL = "swot"
_MOST_TOPICS = 200  # PostgreSQL's payloads end at 8000 bytes


class Signals:
    """Given a PostgreSQL engine, it also carries topics between processes."""

    def __init__(self, engine: sa.Engine | None) -> None:
        self._watchers: dict[str, set[Callable[[], object]]] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._engine, self._sender = engine, uuid4().hex
        if engine:
            threading.Thread(target=self._listen, args=(engine,), daemon=True).start()

    @contextmanager
    def watching(self, topic: str, callback: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self._watchers.setdefault(topic, set()).add(callback)
        try:
            yield
        finally:
            with self._lock:
                self._watchers[topic].remove(callback)
                if not self._watchers[topic]:
                    del self._watchers[topic]

    def tell_this_process(self, topics: Collection[str]) -> None:
        with self._lock:
            callbacks = [callback for t in topics for callback in self._watchers.get(t, ())]
        for callback in callbacks:
            callback()

    def tell_other_processes(self, transaction: sa.Connection, topics: Collection[str]) -> None:
        if self._engine and topics:
            payload = " ".join([self._sender, *list(topics)[:_MOST_TOPICS]])
            transaction.execute(sa.select(sa.func.pg_notify(_CHANNEL, payload)))

    def close(self) -> None:
        self._closed.set()

    def _listen(self, engine: sa.Engine) -> None:
        while not self._closed.is_set():
            with suppress(Exception), engine.connect() as pooled:  # the heartbeat reports outages
                connection: Any = pooled.connection.driver_connection
                pooled.detach()
                connection.autocommit = True
                connection.execute(f"LISTEN {_CHANNEL}")
                while not self._closed.is_set():
                    for notice in connection.notifies(timeout=1):
                        sender, *topics = notice.payload.split()
                        if sender != self._sender:
                            self.tell_this_process(topics)
            self._closed.wait(1)
