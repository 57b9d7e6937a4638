"""Pacer: partitions, caches and a loader for sampled GNN training. See docs/pacer.md."""

from ..graphs.edges import Edges
from ..graphs.reader import read_edges
from ..graphs.vertex_list import read_vertices
from .loader import Loader, Minibatch, Shards
from .planner import plan
from .task import Plan, Settings
from .traffic import Traffic, baselines, measure

__all__ = [
    "Edges",
    "Loader",
    "Minibatch",
    "Plan",
    "Settings",
    "Shards",
    "Traffic",
    "baselines",
    "measure",
    "plan",
    "read_edges",
    "read_vertices",
]
