"""One TCP transport for each switch, bound to the interface that is cabled to it."""

import fcntl
import hmac
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from threading import Condition, Thread
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...models.errors import InputError
from ..errors import RunError
from ..protocol import PROOF_BYTES, Address, proof
from .memory import Bytes

_HEADER = struct.Struct("<qqq")
_GREETING = struct.Struct(f"<i{PROOF_BYTES}s")
_VIEWS_PER_CALL = 1024  # IOV_MAX
_SIOCGIFADDR = 0x8915


class Stamp(NamedTuple):
    """Names a piece, so that a receiver never takes one for another."""

    iteration: int
    piece: int


class Port(Protocol):
    """Each method blocks, and is called by one thread only."""

    def send(self, peer: int, stamp: Stamp, views: list[Bytes]) -> None: ...

    def receive(self, peer: int, stamp: Stamp, views: list[Bytes]) -> None: ...


class Transport:
    """Connects to a peer at its first send: before that, the switch may not join the two."""

    def __init__(self, rank: int, switch: int | None, interface: str) -> None:
        self._rank, self._switch, self._interface = rank, switch, interface
        self._outgoing: dict[int, socket.socket] = {}
        self._incoming: dict[int, socket.socket] = {}
        self._changed, self._closed = Condition(), False
        try:
            self._device = interface in (name for _, name in socket.if_nameindex())
            host = _address_of(interface) if self._device else interface
            found = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
            self._family, self._own = found[0], found[4]
            self._listener = self._socket()
            self._listener.listen(socket.SOMAXCONN)
        except (OSError, UnicodeError) as fault:
            raise InputError(
                f"wiring: node {rank} cannot use the interface {interface!r} of switch {switch}, "
                f"which must be a name or an address on this host: {fault}"
            ) from None
        self.address: Address = self._listener.getsockname()[:2]

    def start(self, peers: dict[int, Address], secret: str, timeout_s: float) -> None:
        self._peers, self._secret, self._timeout_s = peers, secret, timeout_s
        Thread(target=self._accept, name="swot-accept", daemon=True).start()

    def send(self, peer: int, stamp: Stamp, views: list[Bytes]) -> None:
        link = self._outgoing.get(peer) or self._connect(peer)
        header = np.frombuffer(_HEADER.pack(*stamp, sum(map(len, views))), np.uint8)
        _move(link.sendmsg, [header, *views])

    def receive(self, peer: int, stamp: Stamp, views: list[Bytes]) -> None:
        link = self._incoming.get(peer) or self._await(peer)
        header = np.empty(_HEADER.size, np.uint8)
        expected, views = (*stamp, sum(map(len, views))), [header, *views]
        # One call mostly takes all of a small piece. Only a checked header lets it wait for more.
        taken = link.recvmsg_into(views[:_VIEWS_PER_CALL])[0]  # type: ignore[arg-type]

        def fill(views: list[Any]) -> int:
            return link.recvmsg_into(views, 0, socket.MSG_WAITALL)[0]

        if taken < _HEADER.size:
            _move(fill, [header], taken)
        if (sent := _HEADER.unpack(header.data)) != expected:
            raise RunError(
                f"rank {peer} sent (iteration, piece, bytes) {sent} on switch {self._switch}, "
                f"where the plan has {expected}"
            )
        _move(fill, views, max(taken, _HEADER.size))

    def close(self) -> None:
        """Also wakes the threads that are blocked in a transfer."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            for link in (self._listener, *self._outgoing.values(), *self._incoming.values()):
                with suppress(OSError):
                    link.shutdown(socket.SHUT_RDWR)
                link.close()

    def _socket(self) -> socket.socket:
        link = socket.socket(self._family)
        try:
            if self._device:
                link.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, self._interface.encode())
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Nothing else shares a circuit, and pacing, as BBR does it, costs a fifth more CPU.
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
            link.bind(self._own)
        except OSError:
            link.close()
            raise
        return link

    def _connect(self, peer: int) -> socket.socket:
        link = self._socket()
        self._keep(self._outgoing, peer, link)
        link.settimeout(self._timeout_s)
        link.connect(self._peers[peer])
        link.sendall(_GREETING.pack(self._rank, self._proof(self._rank, peer)))
        link.settimeout(None)
        return link

    def _await(self, peer: int) -> socket.socket:
        with self._changed:
            self._changed.wait_for(lambda: peer in self._incoming or self._closed)
            if self._closed:
                raise ConnectionAbortedError
            return self._incoming[peer]

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                link, _ = self._listener.accept()
                Thread(target=self._greet, args=(link,), name="swot-greet", daemon=True).start()

    def _greet(self, link: socket.socket) -> None:
        with suppress(OSError, struct.error):
            link.settimeout(self._timeout_s)
            with link.makefile("rb", buffering=_GREETING.size) as stream:
                peer, shown = _GREETING.unpack(stream.read(_GREETING.size))
            if hmac.compare_digest(shown, self._proof(peer, self._rank)):
                link.settimeout(None)
                self._keep(self._incoming, peer, link)
                return
        link.close()

    def _keep(self, links: dict[int, socket.socket], peer: int, link: socket.socket) -> None:
        with self._changed:
            if self._closed or peer in links:
                link.close()
                raise ConnectionAbortedError
            links[peer] = link
            self._changed.notify_all()

    def _proof(self, sender: int, receiver: int) -> bytes:
        return proof(self._secret, self._switch, sender, receiver)


def _move(transfer: Callable[[list[Any]], int], views: list[Bytes], moved: int = 0) -> None:
    """Moves all but the first `moved` bytes. A system call may take only a part of them."""
    first = 0
    while True:
        while first < len(views) and moved >= len(views[first]):
            moved -= len(views[first])
            first += 1
        if first == len(views):
            return
        more = transfer([views[first][moved:], *views[first + 1 : first + _VIEWS_PER_CALL]])
        if not more:
            raise ConnectionResetError("the connection closed")
        moved += more


def _address_of(interface: str) -> str:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        answer = fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("256s", interface.encode()))
    return socket.inet_ntoa(answer[20:24])
