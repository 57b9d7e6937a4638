"""What every request passes through: host, origin, key, rate and memory checks; log and metrics."""

import hashlib
import ipaddress
import logging
import re
import secrets
import time
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..logs import log
from ..problems import Refusal
from ..settings import Settings
from ..store.database import StoreUnavailableError
from .metrics import Metrics
from .responses import problem_response

_KEYLESS_OWNER = "local"
_BURST_S = 2
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d+)?")
_OPEN = re.compile(r"/(|docs|openapi\.json|healthz|static/.*)")
_CLIENT_LEFT = 499
_SAFE_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob: data:; style-src 'self' 'unsafe-inline'; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
]


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics, loopback: bool) -> None:
        self._app, self._metrics = app, metrics
        self._owners = {_owner_of(key.encode()) for key in settings.api_keys}
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        self._checks_host = loopback or bool(self._hosts)
        self._rate = settings.max_requests_per_second
        self._allowance: dict[str | None, tuple[float, float]] = {}
        self._upload_room = 2 * max(settings.max_schedule_size, settings.max_job_size)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, request_id = time.perf_counter(), secrets.token_hex(8)
        status, uploaded, problem = _CLIENT_LEFT, 0, None

        async def counting() -> Message:
            nonlocal uploaded
            message = await receive()
            size = len(message.get("body", b""))
            uploaded, self._upload_room = uploaded + size, self._upload_room - size
            if size and self._upload_room < 0:
                raise Refusal("busy", "too much is being uploaded at once; try again shortly")
            return message

        async def stamping(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                cache = b"no-cache" if _OPEN.fullmatch(scope["path"]) else b"no-store"
                own = [(b"x-request-id", request_id.encode()), (b"cache-control", cache)]
                message["headers"] = [*message["headers"], *_SAFE_HEADERS, *own]
            await send(message)

        path = scope["path"]
        try:
            scope["owner"] = self._admit(Headers(scope=scope), path)
            with suppress(ClientDisconnect):
                await self._app(scope, counting, stamping)
        except Refusal as refusal:
            problem = refusal.cause if isinstance(refusal, StoreUnavailableError) else refusal.kind
            await problem_response(refusal)(scope, receive, stamping)
        except Exception:
            log("request failed", logging.ERROR, exc_info=True, request=request_id)
            fault = Refusal("crashed", f"an unexpected error, logged as request {request_id}")
            await problem_response(fault)(scope, receive, stamping)
        finally:
            self._upload_room += uploaded
            seconds = time.perf_counter() - began
            self._metrics.count_request(scope, status, seconds)
            log(
                "request",
                logging.DEBUG if status < 400 and not path.startswith("/v1/") else logging.INFO,
                request=request_id,
                method=scope["method"],
                path=path[:200],
                status=status,
                ms=round(seconds * 1000, 2),
                owner=(scope.get("owner") or "")[:8],
                problem=problem,
            )

    def _admit(self, headers: Headers, path: str) -> str | None:
        """The caller's owner id; None for a stranger on an open route."""
        self._check_address(headers)
        if _OPEN.fullmatch(path):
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
