"""Replies as HTTP responses."""

import asyncio
import gzip
import re

from fastapi import Request, Response

from ..problems import Refusal
from ..replies import Reply

JSON = "application/json"
PROBLEM_JSON = "application/problem+json"
MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png", "csv": "text/csv"}

_RETRY_SOON = {"Retry-After": "1"}
_HEADERS_OF_KIND = {
    "unauthorized": {"WWW-Authenticate": "Bearer"},
    "busy": _RETRY_SOON,
    "unavailable": _RETRY_SOON,
}
_TAKES_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))")


def json_response(reply: Reply, status: int = 200, location: str | None = None) -> Response:
    headers = {"Location": location} if location else None
    return Response(reply.model_dump_json(), status, headers, JSON)


def problem_response(refusal: Refusal) -> Response:
    problem, headers = refusal.problem, _HEADERS_OF_KIND.get(refusal.kind)
    return Response(problem.model_dump_json(), problem.status, headers, PROBLEM_JSON)


def file_response(content: bytes, name: str) -> Response:
    return Response(content, media_type=MEDIA_TYPES.get(name.rpartition(".")[2], JSON))


async def stored_response(request: Request, gzipped: bytes, headers: dict[str, str]) -> Response:
    """Stored JSON goes out as it lies, to a caller that takes gzip."""
    if _TAKES_GZIP.search(request.headers.get("accept-encoding", "")):
        return Response(gzipped, 200, headers | {"Content-Encoding": "gzip"}, JSON)
    return Response(await asyncio.to_thread(gzip.decompress, gzipped), 200, headers, JSON)
