"""Opens the session that the environment asks for."""

import os
from collections.abc import Callable

from ...models.errors import InputError
from ...models.files import load_fabric, load_wiring
from ...models.plans import ShimPlan
from ...models.quantities import parse_time
from ...models.storage import naming
from ..emulator.fabric import EmulatedFabric
from ..emulator.port import EmulatedPort
from ..protocol import Address, checked_token, parse_address
from ..sources import Connect, fetch_shim_plan
from .recorder import Recorder
from .session import Session
from .shim import CONNECT_S, Shim
from .transport import Port


def open_session(
    rank: int, nodes: int, connect: Connect, collect: Callable[[bytes], list[bytes]]
) -> Session:
    """`collect` gives rank 0 what every rank passes to it, and the others nothing."""
    environment = os.environ
    if path := environment.get("SWOT_RECORD"):
        fabric = load_fabric(_required("SWOT_FABRIC", "the file of the fabric to record a job for"))
        _check_nodes("SWOT_FABRIC", fabric.nodes, nodes)
        keep_all = environment.get("SWOT_RECORD_ALL", "") not in ("", "0")
        return Recorder(rank, fabric, path, collect, keep_all=keep_all)
    source = _required(
        "SWOT_PLAN",
        "a schedule, a plan or a job's address; or start with `swot emulate SCHEDULE -- COMMAND`; "
        "or set SWOT_RECORD to write a job",
    )
    wiring = load_wiring(path) if (path := environment.get("SWOT_WIRING")) else None
    plan = fetch_shim_plan(source, rank, wiring, connect)
    _check_nodes("SWOT_PLAN", plan.nodes, nodes)
    return _join(plan)


def controller_from_environment() -> tuple[Address, str]:
    """Its address, and the run's token."""
    address = parse_address(_required("SWOT_CONTROLLER", "HOST:PORT"), "SWOT_CONTROLLER")
    return address, checked_token(os.environ.get("SWOT_TOKEN"))


def _join(plan: ShimPlan) -> Shim:
    with naming("SWOT_CONNECT_TIMEOUT"):
        text = os.environ.get("SWOT_CONNECT_TIMEOUT")
        connect_s = max(parse_time(text) / 1e6, 0.1) if text else CONNECT_S
    fabric = EmulatedFabric(folder) if (folder := os.environ.get("SWOT_EMULATOR")) else None

    def wrap(port: Port, switch: int | None) -> Port:
        if fabric is None:
            return port
        return EmulatedPort(port, switch, plan.rank, fabric, fatal=True)

    return Shim(plan, *controller_from_environment(), wrap=wrap, connect_s=connect_s)


def _required(variable: str, what: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        raise InputError(f"{variable}: is not set; set it to {what}")
    return value


def _check_nodes(variable: str, planned: int, started: int) -> None:
    if planned != started:
        raise InputError(f"{variable}: has {planned} nodes, but {started} ranks were started")
