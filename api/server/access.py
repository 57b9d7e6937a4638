"""Who may call: the checks on host, origin, key and rate."""

import hashlib
import ipaddress
import re
import time

from starlette.datastructures import Headers

from ..problems import Refusal
from ..settings import Settings

OPEN_PATH = re.compile(r"/(|docs|openapi\.json|healthz|static/.*)")

_KEYLESS_OWNER = "local"
_BURST_S = 2
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d+)?")


class Access:
    def __init__(self, settings: Settings, loopback: bool) -> None:
        self._owners = {_owner_of(key.encode()) for key in settings.api_keys}
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        self._checks_host = loopback or bool(self._hosts)
        self._rate = settings.max_requests_per_second
        self._allowance: dict[str | None, tuple[float, float]] = {}

    def admit(self, headers: Headers, path: str) -> str | None:
        """The caller's owner id; None for a stranger on an open route."""
        self._check_address(headers)
        if OPEN_PATH.fullmatch(path):
            return None
        owner: str | None = _KEYLESS_OWNER
        if self._owners:
            scheme, _, key = headers.get("authorization", "").partition(" ")
            # Hashes are compared, so the time taken says nothing about a key.
            owner = _owner_of(key.strip().encode("latin-1"))
            owner = owner if scheme.lower() == "bearer" and owner in self._owners else None
        self._spend(owner)
        if not owner:
            raise Refusal(
                "unauthorized", "send one of the service's keys: `Authorization: Bearer KEY`"
            )
        return owner

    def _check_address(self, headers: Headers) -> None:
        """Without this, any page in a browser on this machine could use the service."""
        if not self._checks_host:
            return
        host = headers.get("host", "").lower()
        name = _name_in(host)
        if name not in self._hosts and not _is_loopback(name):
            cause = f"{host[:100]!r} is not this service; SWOT_ALLOWED_HOSTS lists other names"
            raise Refusal("forbidden", f"Host: {cause}")
        if (origin := headers.get("origin")) is not None:
            sender = origin.lower().partition("://")[2]
            if sender != host and _name_in(sender) not in self._hosts:
                raise Refusal("forbidden", f"Origin: pages of {origin[:100]!r} may not call here")

    def _spend(self, owner: str | None) -> None:
        """A token bucket for each key, and one that all strangers share."""
        now, most = time.monotonic(), self._rate * _BURST_S
        tokens, then = self._allowance.get(owner, (most, now))
        tokens = min(most, tokens + (now - then) * self._rate)
        if tokens < 1:
            raise Refusal("busy", f"a key may make {self._rate} requests a second")
        self._allowance[owner] = (tokens - 1, now)


def _owner_of(key: bytes) -> str:
    return hashlib.sha256(b"swot owner " + key).hexdigest()


def _name_in(host: str) -> str:
    match = _HOST.fullmatch(host)
    return match[1] or match[2] if match else ""


def _is_loopback(name: str) -> bool:
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
