"""Importing this registers the torch.distributed backend "swot". See docs/runtime.md."""

from .api.client import Client
from .runtime.errors import RunError
from .runtime.fronts.torch_backend import Backend
from .runtime.protocol import Report

__all__ = ["Report", "RunError", "report"]

_backend = Backend(Client)


def report() -> Report:
    """How many of this rank's calls ran on the plan, and why the others did not."""
    return _backend.report()
