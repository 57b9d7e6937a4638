"""Plans and schedules, from a file or from the service."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol, TypeAlias, TypeVar

from ..models import limits
from ..models.documents import read_document
from ..models.errors import InputError
from ..models.files import load_schedule
from ..models.plans import ControllerPlan, ShimPlan
from ..models.schedule import Schedule
from ..models.storage import naming
from ..models.wiring import Wiring
from ..optimizer.plans import controller_plan, shim_plan
from ..optimizer.verifier import verify

Plan = TypeVar("Plan", ShimPlan, ControllerPlan)
Answer = TypeVar("Answer")
_JOBS = "/v1/jobs/"


class Service(Protocol):
    def wait(self, job_id: str, /) -> Schedule: ...

    def shim_plan(self, job_id: str, rank: int, wiring: Wiring | None, /) -> ShimPlan: ...

    def controller_plan(self, job_id: str, wiring: Wiring | None, /) -> ControllerPlan: ...


Connect: TypeAlias = Callable[[str], AbstractContextManager[Service]]
"""Opens the service at a URL."""


def fetch_shim_plan(source: str, rank: int, wiring: Wiring | None, connect: Connect) -> ShimPlan:
    """A folder holds `rank-N.json` for each rank."""
    if _is_url(source):
        return _ask(source, connect, lambda service, job: service.shim_plan(job, rank, wiring))
    path = Path(source, f"rank-{rank}.json") if Path(source).is_dir() else Path(source)
    found = _read(path, ShimPlan, "calls", wiring)
    plan = shim_plan(found, rank, wiring) if isinstance(found, Schedule) else found
    if plan.rank != rank:
        raise InputError(f"{path}: is the plan of rank {plan.rank}, not of rank {rank}")
    return plan


def fetch_controller_plan(source: str, wiring: Wiring | None, connect: Connect) -> ControllerPlan:
    if _is_url(source):
        return _ask(source, connect, lambda service, job: service.controller_plan(job, wiring))
    found = _read(Path(source), ControllerPlan, "switches", wiring)
    return controller_plan(found, wiring) if isinstance(found, Schedule) else found


def fetch_schedule(source: str, connect: Connect) -> Schedule:
    """A schedule file, or a stored job's schedule once it is solved. It is not yet verified."""
    if _is_url(source):
        return _ask(source, connect, lambda service, job: service.wait(job))
    return load_schedule(source)


def _is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def _ask(url: str, connect: Connect, request: Callable[[Service, str], Answer]) -> Answer:
    base, _, job = url.rstrip("/").rpartition(_JOBS)
    if not base or "/" in job:
        raise InputError(f"plan: write a job's address like http://HOST:PORT{_JOBS}ID")
    with connect(base) as service:
        return request(service, job)


def _read(
    path: Path, model: type[Plan], telling_key: str, wiring: Wiring | None
) -> Plan | Schedule:
    with naming(path):
        document = read_document(path, limits.SCHEDULE_FILE_BYTES)
        if not isinstance(document, dict) or not {"job", telling_key} & document.keys():
            name = "shim" if model is ShimPlan else "controller"
            raise InputError(f"is neither a schedule nor a {name} plan")
        if "job" not in document:
            if wiring:
                raise InputError("is a plan, whose wiring was fixed by `swot export --wiring`")
            return model.model_validate(document)
    schedule = load_schedule(path)
    verify(schedule)
    return schedule
