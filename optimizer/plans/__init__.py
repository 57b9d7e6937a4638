"""The plans that a schedule implies: one for each rank's shim, and one for the controller."""

from .controller import controller_plan
from .shim import ShimPlanner, shim_plan

__all__ = ["ShimPlanner", "controller_plan", "shim_plan"]
