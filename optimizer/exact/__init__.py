"""The exact model of a chain: it improves a schedule, and proves how good it is."""

from .backends import solve_exactly, write_model

__all__ = ["solve_exactly", "write_model"]
