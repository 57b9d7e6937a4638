"""Run a plan on fresh minibatches and count the bytes, and count its peers' likewise."""

from dataclasses import dataclass

import numpy as np

from ...models.base import Floats, Ints
from ...models.errors import InputError, SwotError
from ...models.fabric import Fabric
from ...models.job import Job
from ..graphs.cluster import VALUE_BYTES, exchange, fabric_for
from .frequencies import by_formula, touches
from .loader import Loader
from .task import Partition, Plan, Task, hottest

STEPS = 32
MOST_STEPS = 100_000
_MOST_HELD_BYTES = 2**33


@dataclass(frozen=True)
class Traffic:
    """Totals over `steps` minibatches of each part. `matrix` is bytes from owner to trainer."""

    steps: int
    matrix: Ints
    device_bytes: int
    gathered_rows: Ints

    @property
    def bytes(self) -> int:
        return int(self.matrix.sum())

    def job(self, fabric: Fabric | None = None) -> Job:
        """The feature traffic of an average step."""
        fabric = fabric_for(len(self.matrix), fabric)
        step = -(-self.matrix // (self.steps * VALUE_BYTES)) * VALUE_BYTES
        return Job(fabric=fabric, collectives=(exchange(step, fabric, name="features"),))


def check_steps(steps: int) -> None:
    if not 1 <= steps <= MOST_STEPS:
        raise InputError(f"steps: must be from 1 to {MOST_STEPS:,}")


def measure(plan: Plan, steps: int = STEPS) -> Traffic:
    """Drive each part's loader over stand-in features, and check every row that it delivers."""
    task, owners = plan.task, plan.partition.owners
    parts, features = task.settings.parts, task.settings.features
    check_steps(steps)
    if (task.storage_room[0] + task.cache_rows) * features * VALUE_BYTES > _MOST_HELD_BYTES:
        raise InputError(
            f"features: one part's rows are above the limit of {_MOST_HELD_BYTES // 2**30} GiB "
            "for a run. Bytes grow in step with features, so measure with fewer"
        )

    def fetch(owner: int, vertices: Ints) -> Ints:
        labels = np.where(owners[vertices] == owner, vertices, -1).astype(np.int32)
        return np.repeat(labels[:, None], features, axis=1)

    matrix, gathered, device_bytes = np.zeros((parts, parts), int), np.zeros(parts, int), 0
    for part in range(parts):
        loader = Loader(plan, part, fetch, prefetch=False)
        for minibatch in loader.take(steps):
            if (minibatch.features[:, -1] != minibatch.sample.vertices).any():
                raise SwotError(f"the loader of part {part} delivered a wrong row")
            gathered[part] += len(minibatch.features)
        matrix[:, part] = loader.remote_bytes
        device_bytes += loader.device_bytes
    return Traffic(steps, matrix, device_bytes, gathered)


def baselines(plan: Plan, steps: int = STEPS) -> dict[str, int]:
    """Bytes with each peer's static cache on METIS, at the plan's memory and balance."""
    check_steps(steps)
    task, metis = plan.task, plan.metis
    needed = touches(task, metis.trainers, steps)
    formula = by_formula(task, metis.trainers)
    # Degree counts only within the sampler's reach of the part: far better than one list for all.
    degrees = np.bincount(task.graph.indices, minlength=task.vertices).astype(np.float32)
    by_degree = (formula > 0) * degrees[:, None]
    rankings = {
        "metis_no_cache": None,
        "metis_degree_cache": by_degree,
        "metis_presampled_cache": plan.metis_sampled + by_degree / (degrees.max() + 1),
        "metis_salient_cache": formula,
        "metis_hindsight_cache": needed,
    }
    return {name: _static_bytes(task, metis, needed, heat) for name, heat in rankings.items()}


def static_plan_bytes(plan: Plan, steps: int = STEPS) -> tuple[int, int]:
    """With the saved arrays and no loader; and with hindsight's cache on the same partition."""
    task, partition = plan.task, plan.partition
    needed = touches(task, partition.trainers, steps)
    return (
        _static_bytes(task, partition, needed, plan.frequencies),
        _static_bytes(task, partition, needed, needed),
    )


def _static_bytes(task: Task, partition: Partition, needed: Floats, heat: Floats | None) -> int:
    """The traffic left when each part caches, for good, the remote vertices of most `heat`."""
    rows = 0
    for part, counts in enumerate(needed.T):
        remote = np.flatnonzero(partition.owners != part)
        cached = remote[:0] if heat is None else hottest(remote, heat[:, part], task.cache_rows)
        rows += int(counts[remote].sum(dtype=int) - counts[cached].sum(dtype=int))
    return rows * task.settings.features * VALUE_BYTES
