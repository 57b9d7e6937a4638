"""Messages between a process and its children: a JSON head and a body of bytes."""

import json
from multiprocessing.connection import Connection
from typing import Any, NamedTuple


class Message(NamedTuple):
    head: dict[str, Any]
    body: bytes = b""


def send(connection: Connection, message: Message) -> None:
    connection.send_bytes(json.dumps([message.head, bool(message.body)]).encode())
    if message.body:
        connection.send_bytes(message.body)


def receive(connection: Connection) -> Message:
    head, has_body = json.loads(connection.recv_bytes())
    return Message(head, connection.recv_bytes() if has_body else b"")
