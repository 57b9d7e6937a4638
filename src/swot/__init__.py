"""Verified schedules for collective communication on optical circuit switches."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.client import AsyncClient as AsyncClient
    from .api.client import Client as Client
    from .models.collective import Collective as Collective
    from .models.errors import InputError as InputError
    from .models.errors import InvalidScheduleError as InvalidScheduleError
    from .models.errors import SwotError as SwotError
    from .models.fabric import Fabric as Fabric
    from .models.files import load as load
    from .models.files import load_schedule as load_schedule
    from .models.job import Job as Job
    from .models.plans import ControllerPlan as ControllerPlan
    from .models.plans import ShimPlan as ShimPlan
    from .models.schedule import Schedule as Schedule
    from .optimizer.plans import controller_plan as controller_plan
    from .optimizer.plans import shim_plan as shim_plan
    from .optimizer.solve import compare as compare
    from .optimizer.solve import solve as solve
    from .optimizer.verifier import verify as verify

# Imported on first use, so that a client or a shim never loads a solver.
_HOMES = {
    "AsyncClient": "api.client",
    "Client": "api.client",
    "Collective": "models.collective",
    "ControllerPlan": "models.plans",
    "Fabric": "models.fabric",
    "InputError": "models.errors",
    "InvalidScheduleError": "models.errors",
    "Job": "models.job",
    "Schedule": "models.schedule",
    "ShimPlan": "models.plans",
    "SwotError": "models.errors",
    "compare": "optimizer.solve",
    "controller_plan": "optimizer.plans",
    "load": "models.files",
    "load_schedule": "models.files",
    "shim_plan": "optimizer.plans",
    "solve": "optimizer.solve",
    "verify": "optimizer.verifier",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'swot' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
