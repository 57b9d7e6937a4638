"""What every request passes through: access, the cap on uploads, errors, log and metrics."""

import logging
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
from .access import OPEN_PATH, Access
from .metrics import Metrics
from .responses import problem_response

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
        self._app, self._metrics, self._access = app, metrics, Access(settings, loopback)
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
                cache = b"no-cache" if OPEN_PATH.fullmatch(scope["path"]) else b"no-store"
                own = [(b"x-request-id", request_id.encode()), (b"cache-control", cache)]
                message["headers"] = [*message["headers"], *_SAFE_HEADERS, *own]
            await send(message)

        path = scope["path"]
        try:
            scope["owner"] = self._access.admit(Headers(scope=scope), path)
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
