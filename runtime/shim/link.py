"""A rank's connection to the controller."""

import hmac
import secrets
import socket
import time
from contextlib import suppress
from threading import Lock

from .. import protocol
from ..errors import RunError
from ..protocol import Address, proof

_RETRY_S = 0.05


class Link:
    def __init__(self, address: Address, token: str, timeout_s: float) -> None:
        """Waits up to `timeout_s` for the controller to listen; then its own timeout holds."""
        self._name = f"the controller at {address[0]}:{address[1]}"
        self.timeout_s = timeout_s
        self._socket = self._connect(address)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stream, self._sending = self._socket.makefile("rb"), Lock()
        self.host: str = self._socket.getsockname()[0]
        try:
            self._shake_hands(token)
            welcome = self.receive()
        except RunError:
            self.close()
            raise
        assert isinstance(welcome, protocol.Welcome)
        self.timeout_s = welcome.timeout_s
        self._socket.settimeout(self.timeout_s)

    def send(self, message: protocol.FromRank) -> None:
        """A broken connection shows in `receive`, after whatever the controller said last."""
        line = protocol.encode(message)
        with self._sending, suppress(OSError):
            self._socket.sendall(line)

    def receive(self) -> protocol.ToRank:
        try:
            line = self._stream.readline(protocol.LINE_BYTES)
        except TimeoutError:
            raise RunError(f"{self._name} has been silent for {self.timeout_s:g} s") from None
        except (OSError, ValueError):  # the second: `close` was called
            line = b""
        if not line.endswith(b"\n"):
            raise RunError(f"{self._name} is lost: its connection closed")
        message = protocol.TO_RANK.validate_json(line)
        if isinstance(message, protocol.Abort):
            raise RunError(message.cause)
        return message

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._stream.close()
        self._socket.close()

    def _connect(self, address: Address) -> socket.socket:
        deadline = time.monotonic() + self.timeout_s
        while True:
            try:
                return socket.create_connection(address, self.timeout_s)
            except OSError as fault:
                if time.monotonic() > deadline:
                    raise RunError(f"cannot reach {self._name}: {fault}") from None
                time.sleep(_RETRY_S)

    def _shake_hands(self, token: str) -> None:
        ours = secrets.token_bytes(protocol.NONCE_BYTES)
        try:
            if self._stream.read(len(protocol.VERSION)) != protocol.VERSION:
                raise RunError(f"{self._name} is not a swot controller of this version")
            theirs = self._stream.read(protocol.NONCE_BYTES)
            self._socket.sendall(ours + proof(token, "rank", theirs, ours))
            shown = self._stream.read(protocol.PROOF_BYTES)
        except OSError as fault:
            raise RunError(f"{self._name} does not answer: {fault}") from None
        if not hmac.compare_digest(shown, proof(token, "controller", theirs, ours)):
            raise RunError(f"{self._name} has another SWOT_TOKEN")
