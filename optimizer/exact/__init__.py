"""The exact models: they improve a schedule, and prove how good it is."""

from .backends import solve_exactly, write_model

__all__ = ["solve_exactly", "write_model"]
