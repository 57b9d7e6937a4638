"""The blocking client: the asynchronous one's calls, over a transport that never suspends."""

import time
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx

from .asynchronous import AsyncClient
from .connection import DEFAULT_URL

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _NeverSuspending(AsyncClient):
    _http_class = httpx.Client

    async def aclose(self) -> None:
        self._http.close()

    async def _send(self, request: httpx.Request) -> httpx.Response:
        response: httpx.Response = self._http.send(request)
        return response

    async def _pause(self, seconds: float) -> None:
        time.sleep(seconds)


def _blocking(
    call: Callable[Concatenate[AsyncClient, Arguments], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate["Client", Arguments], Result]:
    @wraps(call)
    def run(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            call(self._calls, *args, **kwargs).send(None)
        except StopIteration as end:
            result: Result = end.value
            return result
        raise AssertionError("a blocking call was suspended")

    return run


class Client:
    """Talks to `swot serve`, with the options and calls of `AsyncClient`. Threads may share it."""

    def __init__(self, url: str = DEFAULT_URL, api_key: str | None = None, **options: Any) -> None:
        self._calls = _NeverSuspending(url, api_key, **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _blocking(lambda calls: calls.aclose())
    solve = _blocking(AsyncClient.solve)
    compare = _blocking(AsyncClient.compare)
    submit = _blocking(AsyncClient.submit)
    status = _blocking(AsyncClient.status)
    jobs = _blocking(AsyncClient.jobs)
    wait = _blocking(AsyncClient.wait)
    schedule = _blocking(AsyncClient.schedule)
    cancel = _blocking(AsyncClient.cancel)
    delete = _blocking(AsyncClient.delete)
    verify = _blocking(AsyncClient.verify)
    shim_plan = _blocking(AsyncClient.shim_plan)
    controller_plan = _blocking(AsyncClient.controller_plan)
    export = _blocking(AsyncClient.export)
    sweep = _blocking(AsyncClient.sweep)
    submit_sweep = _blocking(AsyncClient.submit_sweep)
    wait_for_sweep = _blocking(AsyncClient.wait_for_sweep)
    cancel_sweep = _blocking(AsyncClient.cancel_sweep)
    delete_sweep = _blocking(AsyncClient.delete_sweep)
    health = _blocking(AsyncClient.health)
