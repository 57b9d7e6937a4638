"""An mpi4py communicator whose collectives follow a plan. See docs/runtime.md."""

from functools import cache

from .api.client import Client
from .runtime.errors import RunError
from .runtime.fronts.mpi_comm import Comm
from .runtime.fronts.mpi_world import open_world
from .runtime.protocol import Report

__all__ = ["Comm", "Report", "RunError", "report", "world"]


@cache
def world() -> Comm:
    """Stands in for `MPI.COMM_WORLD`. The first call joins the run, so every rank must make it."""
    return open_world(Client)


def report() -> Report:
    """How many of this rank's calls ran on the plan, and why the others did not."""
    return world().session.report()
