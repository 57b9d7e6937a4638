"""The parts of a request that several routes take."""

import asyncio
from typing import Annotated, Any

from fastapi import Header, Path, Query, Request

from ..engine.wire import Message
from ..problems import Refusal
from ..store.rows import NewJob
from .service import Service

ID_PATTERN = "^[0-9A-Za-z_-]{1,64}$"
LONGEST_WAIT_S = 60

Id = Annotated[str, Path(pattern=ID_PATTERN)]
Rank = Annotated[int, Path(ge=0, lt=2**31)]
Wait = Annotated[
    float, Query(ge=0, le=LONGEST_WAIT_S, description="Seconds to wait for it to finish")
]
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

_STALL_S = 30
_SLOWEST_BYTES_PER_S = 20_000


def caller(request: Request) -> tuple[Service, str]:
    """The service, and the owner whose key the request carries."""
    return request.app.state.service, request.scope["owner"]


async def read_body(request: Request, limit_bytes: int) -> bytes:
    too_large = Refusal("too-large", f"body: is above the limit of {limit_bytes / 2**20:g} MiB")
    if int(request.headers.get("content-length", 0)) > limit_bytes:
        raise too_large
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise Refusal("malformed", "Content-Encoding: send the body uncompressed")
    chunks, size, due = [], 0, asyncio.get_running_loop().time() + _STALL_S
    try:
        async with asyncio.timeout_at(due) as deadline:
            async for chunk in request.stream():
                chunks.append(chunk)
                if (size := size + len(chunk)) > limit_bytes:
                    raise too_large
                deadline.reschedule(due + size / _SLOWEST_BYTES_PER_S)
    except TimeoutError:
        raise Refusal("slow-upload", "body: arrived too slowly") from None
    return b"".join(chunks)


async def check(request: Request, task: str, **details: Any) -> dict[str, Any]:
    """Have a child read and check the body."""
    service, _ = caller(request)
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    syntax = next((name for name in ("json", "yaml", "toml") if media_type.endswith(name)), None)
    head = {"task": task, "syntax": syntax, "max_time_limit": service.settings.max_time_limit}
    body = await read_body(request, service.settings.max_job_size)
    return (await service.checks.run(Message(head | details, body))).head


async def checked_job(request: Request, compare: bool) -> NewJob:
    reply = await check(request, "check job", solved_by="compare" if compare else "solve")
    return NewJob(**reply["job"])
