"""Polatis switches over RESTCONF, after the `optical-switch` YANG model of 2018-03-22."""

import asyncio
import os
from typing import Any

import httpx

from ...models.errors import InputError
from ...models.plans import SwitchPlan
from ..errors import SwitchError
from .base import CrossConnects

_CONTAINER = "optical-switch:cross-connects"
_MEDIA_TYPE = "application/yang-data+json"
_LAST_PORT = 65_535


def check_ports(index: int, switch: SwitchPlan) -> None:
    """The model has one range of numbers for both sides, and does not itself forbid a repeat."""
    ports = [port for cable in switch.cables for port in (cable.ingress, cable.egress)]
    if len(set(ports)) < len(ports) or max(ports, default=0) > _LAST_PORT:
        raise InputError(
            f"wiring: switch {index}: a Polatis port has one number, up to {_LAST_PORT}; "
            "on N×N, ingress is 1 to N and egress N+1 to 2N"
        )


class PolatisDriver:
    def __init__(self, address: str, index: int, switch: SwitchPlan) -> None:
        check_ports(index, switch)
        if switch.settings and not switch.cables:
            raise InputError(f"switch {index}: a real switch needs a plan with wiring (--wiring)")
        try:
            url = httpx.URL(address)
        except httpx.InvalidURL:
            url = httpx.URL()
        if "@" in address:
            raise InputError(
                f"switch {index}: an address shows in process lists; "
                "put credentials in SWOT_POLATIS_USER and SWOT_POLATIS_PASSWORD"
            )
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError(f"switch {index}: write the address like polatis:http://HOST:8008")
        user, password = (_credential(name, index) for name in ("USER", "PASSWORD"))
        self._dark_s = switch.dark_us / 1e6
        self._url = f"{address.rstrip('/')}/api/data/{_CONTAINER}"
        # Not through a proxy that the environment names, which would see the password.
        self._client = httpx.AsyncClient(
            auth=(user, password),
            headers={"Accept": _MEDIA_TYPE, "Content-Type": _MEDIA_TYPE},
            transport=httpx.AsyncHTTPTransport(),
            timeout=None,  # the controller's own timeout covers each change
        )

    async def connect(self, pairs: CrossConnects) -> None:
        listed = [{"ingress": ingress, "egress": egress} for ingress, egress in pairs.items()]
        await self._request("PUT", json={_CONTAINER: {"pair": listed}})
        # The switch cannot see the NICs bring their links up, and its mirrors may have begun to
        # move only now, however long the request took.
        await asyncio.sleep(self._dark_s)

    async def read(self) -> CrossConnects:
        response = await self._request("GET")
        try:
            listed = response.json()[_CONTAINER].get("pair", []) if response.content else []
            return {int(pair["ingress"]): int(pair["egress"]) for pair in listed}
        except (ValueError, LookupError, TypeError, AttributeError):
            raise SwitchError(f"its answer is not an {_CONTAINER} container") from None

    async def close(self) -> None:
        await self._client.aclose()

    async def _request(self, method: str, **content: Any) -> httpx.Response:
        try:
            response = await self._client.request(method, self._url, **content)
        except httpx.HTTPError as fault:
            raise SwitchError(f"cannot reach {self._url}: {fault}") from None
        if not response.is_success:
            # The body stays out of the message: an error page may echo the request's headers.
            reason = httpx.codes.get_reason_phrase(response.status_code)
            raise SwitchError(f"it refused {method} with HTTP {response.status_code} {reason}")
        return response


def _credential(name: str, index: int) -> str:
    variable = f"SWOT_POLATIS_{name}"
    value = os.environ.get(f"{variable}_{index}", os.environ.get(variable))
    if value is None:
        raise InputError(f"switch {index}: set {variable}, or {variable}_{index} for it alone")
    return value
