"""DGT: windows, partitions and a pipeline for dynamic GNN training. See docs/dgt.md."""

from ..graphs.edges import Edges
from ..graphs.reader import read_edges
from .launch import Data, Pass, run
from .pipeline import iteration_job, iteration_us
from .planner import Plan, plan
from .routes import Placement
from .timeline import Settings

__all__ = [
    "Data",
    "Edges",
    "Pass",
    "Placement",
    "Plan",
    "Settings",
    "iteration_job",
    "iteration_us",
    "plan",
    "read_edges",
    "run",
]
