"""METIS, balanced in both stored vertices and seeds: the peers' partition, and Pacer's start."""

import numpy as np
import pymetis

from ..graphs.assignment import assign
from .task import Partition, Task


def metis_partition(task: Task, attempt: int) -> tuple[int, Partition]:
    """The edges that it cuts, and the partition."""
    parts = task.settings.parts
    graph = task.graph + task.graph.T if task.settings.directed else task.graph
    # pymetis takes one balance constraint, so it gets the sum of the two, and a repair follows.
    weights = np.ones(task.vertices, np.int64)
    weights[task.train] += task.vertices // len(task.train)
    _, found = pymetis.part_graph(
        parts,
        pymetis.CSRAdjacency(graph.indptr, graph.indices),
        vweights=weights,
        recursive=False,
        options=pymetis.Options(seed=(task.settings.seed + attempt) % 2**31),
    )
    owners = np.array(found, np.int32)
    others = np.setdiff1d(np.arange(task.vertices), task.train, assume_unique=True)
    for group, room in ((task.train, task.seed_room), (others, task.storage_room - task.seed_room)):
        home = np.eye(parts, dtype=np.float32)[owners]
        ties = graph @ home
        ties += 0.3 * (graph @ (ties / np.maximum(1, ties.sum(axis=1, keepdims=True)))) + 0.5 * home
        owners[group] = assign(ties[group], room)
    cut = np.count_nonzero(owners[graph.indices] != np.repeat(owners, np.diff(graph.indptr)))
    return int(cut) // 2, Partition(owners, owners[task.train])
