"""Requests with timeouts and retries. Every request that the client makes is safe to repeat."""

import asyncio
import os
import random
import time
from collections.abc import Mapping
from typing import Any, Self

import httpx
from pydantic import ValidationError

from ...models.errors import InputError
from ..replies import Problem
from .errors import ServiceError, UnavailableError, error_for

DEFAULT_URL = "http://127.0.0.1:8000"
_WORTH_RETRYING = {429, 502, 503, 504}
_LONGEST_PAUSE_S = 5.0


class Connection:
    _http_class: type[httpx.AsyncClient] | type[httpx.Client] = httpx.AsyncClient

    def __init__(
        self,
        url: str = DEFAULT_URL,
        api_key: str | None = None,
        *,
        timeout_s: float = 120.0,
        retries: int = 4,
        outage_s: float = 300.0,
        **httpx_options: Any,
    ) -> None:
        """`api_key` defaults to `SWOT_API_KEY`.

        A request has `timeout_s` to be answered and is tried `retries` more times. Waiting for a
        stored job rides out `outage_s` of downtime.
        """
        self.url = _checked_url(url)
        self._retries, self._outage_s, self._timeout_s = retries, outage_s, timeout_s
        key = (api_key or os.environ.get("SWOT_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("api_key: must be printable ASCII")
        self._http: Any = self._http_class(
            base_url=self.url,
            timeout=httpx.Timeout(timeout_s, connect=min(timeout_s, 5.0)),
            **httpx_options,
        )
        if key:
            self._http.headers["Authorization"] = f"Bearer {key}"

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _send(self, request: httpx.Request) -> httpx.Response:
        response: httpx.Response = await self._http.send(request)
        return response

    async def _pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _request(
        self,
        method: str,
        path: str,
        body: str | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        once: bool = False,
        patience_s: float = 0.0,
        **query: Any,
    ) -> httpx.Response:
        """Unless `once`, retries `retries` times, and then until `patience_s` has passed."""
        request = self._http.build_request(
            method,
            path,
            content=body,
            params={name: value for name, value in query.items() if value is not None},
            headers={**({"Content-Type": "application/json"} if body else {}), **(headers or {})},
        )
        give_up, failures = time.monotonic() + patience_s, 0
        while True:
            pause_s = min(0.1 * 2 ** min(failures, 10), _LONGEST_PAUSE_S) * random.uniform(0.5, 1.5)
            try:
                response = await self._send(request)
            except httpx.RequestError as fault:
                cause = str(fault) or type(fault).__name__
                error: ServiceError = UnavailableError(
                    f"cannot reach {self.url.netloc.decode()}: {cause}"
                )
            else:
                if response.is_success:
                    return response
                error = _error_of(response)
                if response.status_code not in _WORTH_RETRYING:
                    raise error
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause_s += min(int(asked), _LONGEST_PAUSE_S)
            failures += 1
            if once or (failures > self._retries and time.monotonic() + pause_s > give_up):
                raise error
            await self._pause(pause_s)


def _checked_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL as fault:
        raise InputError(f"server: {fault}; write it like {DEFAULT_URL}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError(f"server: {url!r} is no HTTP address; write it like {DEFAULT_URL}")
    return parsed


def _error_of(response: httpx.Response) -> ServiceError:
    try:
        return error_for(Problem.model_validate_json(response.content))
    except ValidationError:  # a proxy, or some other program, has answered
        kind = UnavailableError if response.status_code in _WORTH_RETRYING else ServiceError
        server = response.url.netloc.decode()
        return kind(f"{server} answered {response.status_code} {response.reason_phrase}")
