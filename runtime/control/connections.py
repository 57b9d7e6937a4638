"""The controller's connections: who may speak, whether they are alive, and how they are closed."""

import asyncio
import hmac
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from .. import protocol
from ..errors import RunError
from ..protocol import Abort, FromRank, Heartbeat, Hello, ToRank, proof

_HANDSHAKE_S = 10.0


@dataclass(eq=False)
class _Peer:
    """One that has shown the token. It has a rank once it has said hello."""

    writer: asyncio.StreamWriter
    name: str = "a rank"
    heard_at: float = field(default_factory=time.monotonic)


class Connections:
    """`handle` gets each rank's messages, from its Hello to its Leave, and may raise RunError."""

    def __init__(
        self,
        nodes: int,
        token: str,
        timeout_s: float,
        handle: Callable[[int, FromRank], None],
        abort: Callable[[str], None],
    ) -> None:
        self._nodes, self._token, self._timeout_s = nodes, token, timeout_s
        self._handle, self._abort = handle, abort
        self._tasks: set[asyncio.Task[None]] = set()
        self._peers: set[_Peer] = set()
        self._ranks: dict[int, _Peer] = {}

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._converse(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.remove)
        task.add_done_callback(lambda _: writer.close())

    def tell(self, rank: int, message: ToRank) -> None:
        _write(self._ranks[rank].writer, message)

    async def keep_alive(self) -> None:
        """Sends heartbeats and notices silence, which costs less than a timeout on each read."""
        while True:
            await asyncio.sleep(self._timeout_s / protocol.HEARTBEATS_PER_TIMEOUT)
            for peer in self._peers:
                if time.monotonic() - peer.heard_at > self._timeout_s:
                    raise RunError(f"{peer.name} has been silent for {self._timeout_s:g} s")
                _write(peer.writer, Heartbeat())

    async def hang_up(self, cause: str) -> None:
        """Those that have not left are told the cause."""
        for peer in self._peers:
            _write(peer.writer, Abort(cause=cause))
        # Closing on unread input resets the connection, and a reset may overtake the cause.
        if self._peers and self._tasks:
            await asyncio.wait(self._tasks, timeout=1)
        for task in self._tasks:
            task.cancel()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not await self._authenticate(reader, writer):
            return
        peer, rank, message = _Peer(writer), None, None
        self._peers.add(peer)
        _write(writer, protocol.Welcome(timeout_s=self._timeout_s))
        try:
            while not isinstance(message, protocol.Leave):
                message = protocol.FROM_RANK.validate_json(await reader.readuntil())
                peer.heard_at = time.monotonic()
                rank = self._admit(peer, message) if rank is None else rank
                self._handle(rank, message)
        except (OSError, asyncio.IncompleteReadError):
            self._abort(f"{peer.name} is lost: its connection to the controller closed")
        except RunError as fault:
            self._abort(str(fault))
        except Exception as fault:  # left to asyncio, it would be logged while the ranks wait
            self._abort(f"{peer.name} sent what the controller cannot follow: {fault!r:.300}")
        else:
            self._peers.remove(peer)
            return
        with suppress(OSError):
            await reader.read()  # stay open, so that this rank is told the cause too

    async def _authenticate(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> bool:
        """Nothing else is read from a peer without the token, and it cannot disturb the run."""
        ours = secrets.token_bytes(protocol.NONCE_BYTES)
        writer.write(protocol.VERSION + ours)
        try:
            async with asyncio.timeout(_HANDSHAKE_S):
                theirs = await reader.readexactly(protocol.NONCE_BYTES)
                shown = await reader.readexactly(protocol.PROOF_BYTES)
        except (OSError, asyncio.IncompleteReadError):
            return False
        if not hmac.compare_digest(shown, proof(self._token, "rank", ours, theirs)):
            return False
        writer.write(proof(self._token, "controller", ours, theirs))
        return True

    def _admit(self, peer: _Peer, hello: FromRank) -> int:
        if not isinstance(hello, Hello):
            raise RunError(hello.cause if isinstance(hello, Abort) else "a rank did not say hello")
        if hello.rank in self._ranks or not 0 <= hello.rank < self._nodes:
            raise RunError(f"rank {hello.rank} joined twice, or is not one of {self._nodes} nodes")
        self._ranks[hello.rank], peer.name = peer, f"rank {hello.rank}"
        return hello.rank


def _write(writer: asyncio.StreamWriter, message: ToRank) -> None:
    if not writer.is_closing():
        writer.write(protocol.encode(message))
