"""The parts of a request that several routes take."""

import asyncio
from typing import Annotated, Any

from fastapi import Header, Path, Query, Request

from ..engine.wire import Message
from ..problems import Refusal, mebibytes
from ..store.rows import NewJob
from .service import Service

ID_PATTERN = "^[0-9A-Za-z_-]{1,64}$"

Id = Annotated[str, Path(pattern=ID_PATTERN)]
Rank = Annotated[int, Path(ge=0, lt=2**31)]
Wait = Annotated[float, Query(ge=0, le=60, description="Seconds to wait for it to finish")]
After = Annotated[
    int | None, Query(description="With `wait`: also answer once `revision` is no longer this")
]
Compare = Annotated[bool, Query(description="Schedule every contending algorithm")]
RequestKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        pattern="^[ -~]{1,255}$",
        description="A repeat with the same key and body gives the same id",
    ),
]

_SLOWEST_BYTES_PER_S = 20_000


def caller(request: Request) -> tuple[Service, str]:
    """The service, and the owner whose key the request carries."""
    return request.app.state.service, request.scope["owner"]


async def read_body(request: Request, limit_bytes: int) -> bytes:
    too_large = Refusal("too-large", f"body: is above the limit of {mebibytes(limit_bytes)}")
    if int(request.headers.get("content-length", 0)) > limit_bytes:
        raise too_large
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise Refusal("malformed", "Content-Encoding: send the body uncompressed")
    service, _ = caller(request)
    now, patience_s = asyncio.get_running_loop().time, service.settings.max_request_time / 1e6
    chunks, size, began = [], 0, now()
    try:
        async with asyncio.timeout(patience_s) as deadline:
            async for chunk in request.stream():
                chunks.append(chunk)
                if (size := size + len(chunk)) > limit_bytes:
                    raise too_large
                # A quick start earns no right to stall, holding memory that others need.
                deadline.reschedule(min(began + size / _SLOWEST_BYTES_PER_S, now()) + patience_s)
    except TimeoutError:
        raise Refusal("slow-upload", "body: arrived too slowly") from None
    return b"".join(chunks)


async def check(request: Request, task: str, **details: Any) -> dict[str, Any]:
    """Have a child read and check the body."""
    service, owner = caller(request)
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    syntax = next((name for name in ("json", "yaml", "toml") if media_type.endswith(name)), None)
    head = {"task": task, "syntax": syntax, "max_time_limit": service.settings.max_time_limit}
    body = await read_body(request, service.settings.max_job_size)
    return (await service.checks.run(owner, Message(head | details, body))).head


async def checked_job(request: Request, compare: bool) -> NewJob:
    reply = await check(request, "check job", solved_by="compare" if compare else "solve")
    return NewJob(**reply["job"])
