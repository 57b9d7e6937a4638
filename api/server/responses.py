"""Replies as HTTP responses."""

import gzip
import io
import re
from functools import partial

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from ..problems import Refusal
from ..replies import SOLVE_TIME_HEADER, Reply

JSON = "application/json"
PROBLEM_JSON = "application/problem+json"
MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png", "csv": "text/csv"}

_CHUNK_BYTES = 2**18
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


def solve_time_header(seconds: float) -> dict[str, str]:
    return {SOLVE_TIME_HEADER: f"{seconds:.6f}"}


def stored_response(request: Request, gzipped: bytes, headers: dict[str, str]) -> Response:
    """Stored JSON goes out as it lies to a caller that takes gzip, and to others bit by bit."""
    if _TAKES_GZIP.search(request.headers.get("accept-encoding", "")):
        return Response(gzipped, 200, headers | {"Content-Encoding": "gzip"}, JSON)
    read = partial(gzip.GzipFile(fileobj=io.BytesIO(gzipped)).read, _CHUNK_BYTES)
    return StreamingResponse(iter(read, b""), 200, headers, JSON)
