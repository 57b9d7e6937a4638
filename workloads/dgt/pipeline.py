"""One training iteration as a job: exchanges, and the computation that hides them."""

from typing import NamedTuple

import numpy as np

from ...models.base import Bools, Ints
from ...models.collective import Collective
from ...models.fabric import Fabric
from ...models.job import Job
from ...models.quantities import format_time
from ..graphs.cluster import VALUE_BYTES, among_parts, exchange, fabric_for
from .model import weight_shapes
from .routes import Placement, Route


class Stage(NamedTuple):
    """Each part computes its `flop`, and meanwhile the bytes of `matrix` travel."""

    name: str
    flop: Ints
    matrix: Ints


def iteration_job(placement: Placement, fabric: Fabric | None = None, overlap: bool = True) -> Job:
    """Parts keep in step: a delay is that of the slowest part until the next exchange."""
    settings = placement.timeline.settings
    fabric = fabric_for(settings.parts, fabric)
    forward = _forward_stages(placement)
    backward = [Stage(f"{name}, backward", 2 * flop, matrix.T) for name, flop, matrix in forward]

    def delay(flop: Ints) -> str:
        return format_time(round(flop.max() / (settings.tflops * 1e6), 3))

    collectives: list[Collective] = []
    after: list[int] = []
    waiting = np.zeros(settings.parts, int)
    for name, flop, matrix in forward + backward[::-1]:
        hidden = overlap and matrix.any() and flop.any()
        waiting = waiting if hidden else waiting + flop
        if matrix.any():
            first = len(collectives)
            fields: dict[str, object] = {"name": name, "after": after, "delay": delay(waiting)}
            collectives.append(exchange(matrix, fabric, **fields))
            if hidden:
                fields |= {"name": f"work during {name}", "delay": delay(waiting + flop)}
                collectives.append(Collective.model_validate(fields | {"kind": "compute"}))
            after, waiting = list(range(first, len(collectives))), 0 * waiting
    size = VALUE_BYTES * sum(int(np.prod(shape)) for shape in weight_shapes(settings).values())
    fields = {"name": "weight gradients", "after": after, "delay": delay(waiting), "size": size}
    collectives.append(among_parts(settings.parts, fabric, kind="allreduce", **fields))
    return Job(fabric=fabric, collectives=tuple(collectives))


def iteration_us(placement: Placement, fabric: Fabric | None = None, overlap: bool = True) -> float:
    """Simulated: the completion time of the job's schedule."""
    from ...optimizer.solve import solve

    return solve(iteration_job(placement, fabric, overlap)).completion_time_us


def computing_us(placement: Placement) -> float:
    """The iteration's time if exchanges took none: a bound on `iteration_us` on any fabric."""
    ends_us: list[float] = []
    for collective in iteration_job(placement).collectives:
        start_us = max((ends_us[n] for n in collective.after or ()), default=0)
        ends_us.append(start_us + collective.delay)
    return ends_us[-1]


def _forward_stages(placement: Placement) -> list[Stage]:
    timeline, settings = placement.timeline, placement.timeline.settings
    parts = settings.parts

    def stage(name: str, flop: Ints, route: Route | None = None) -> Stage:
        messages = route.matrix(parts) if route else np.zeros((parts, parts), int)
        return Stage(name, flop, messages * settings.hidden * VALUE_BYTES)

    def gcn(layer: int, chosen: Bools | bool) -> Ints:
        flop = timeline.layer_flop(layer) * chosen
        return np.bincount(placement.owners, flop, parts).astype(int)

    def gru(phase: int) -> Ints:
        steps = np.bincount(placement.keepers[placement.phases == phase], minlength=parts)
        return steps * settings.gru_flop

    stages = [stage("layer 1", gcn(0, True))]
    for layer in range(1, settings.layers):
        border = np.bincount(placement.neighbours.unpack.row, minlength=len(timeline)) > 0
        stages.append(stage(f"layer {layer + 1} rows", gcn(layer, ~border), placement.neighbours))
        stages.append(stage(f"layer {layer + 1} border", gcn(layer, border)))
    stages.append(stage("embeddings", np.zeros(parts, int), placement.embeddings))
    for number, handover in enumerate(placement.handovers):
        stages.append(stage("steps", gru(2 * number)))
        stages.append(stage(f"states {number + 1}", gru(2 * number + 1), handover))
    return [*stages, stage("last steps", gru(2 * len(placement.handovers)))]
