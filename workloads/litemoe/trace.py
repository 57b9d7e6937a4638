"""Which experts each token chose, and the requests that the tokens belong to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...models.base import Floats, Ints
from ...models.errors import InputError

MOST_ROUTES = 2**26
MOST_LAYERS = 256
MOST_PREDICTOR_CELLS = 2**25


@dataclass(frozen=True)
class Request:
    """The prompt's tokens run in one pass, and the generated ones in a pass each."""

    task: str
    prompt: range
    generated: Sequence[int]

    @classmethod
    def of(cls, task: str, start: int, prompt_length: int, stop: int) -> Self:
        middle = start + prompt_length
        return cls(task, range(start, middle), range(middle, stop))

    @property
    def tokens(self) -> list[int]:
        return [*self.prompt, *self.generated]


@dataclass(frozen=True)
class Trace:
    """`experts` and `shares` are [token, layer, choice]. A share of 0 marks an unused choice."""

    experts: Ints
    shares: Floats
    requests: tuple[Request, ...]
    expert_names: tuple[str, ...]
    expert_bytes: tuple[int, ...] | None = None
    weighted: bool = True

    @property
    def layers(self) -> int:
        return int(self.experts.shape[1])

    @property
    def choices(self) -> int:
        return int(self.experts.shape[2])

    @property
    def width(self) -> int:
        """Experts in a layer."""
        return len(self.expert_names)

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(request.task for request in self.requests))

    def halves(self) -> tuple[tuple[Request, ...], tuple[Request, ...]]:
        """The earlier half of each task's requests, to fit on, and the rest, to try."""
        of_task = defaultdict(list)
        for position, request in enumerate(self.requests):
            of_task[request.task].append(position)
        early = {position for own in of_task.values() for position in own[: len(own) // 2]}
        return (
            tuple(request for n, request in enumerate(self.requests) if n in early),
            tuple(request for n, request in enumerate(self.requests) if n not in early),
        )


def check_shape(tokens: int, layers: int, choices: int, width: int) -> None:
    if not tokens * layers * choices:
        raise InputError("holds no routes")
    if layers > MOST_LAYERS:
        raise InputError(f"has {layers} layers; the limit is {MOST_LAYERS}")
    if layers * width**2 > MOST_PREDICTOR_CELLS:
        most = int((MOST_PREDICTOR_CELLS / layers) ** 0.5)
        raise InputError(f"has {width} experts a layer; with {layers} layers the limit is {most}")
    if tokens * layers * choices > MOST_ROUTES:
        raise InputError(f"has more than the limit of {MOST_ROUTES} routes (token, layer, choice)")


def shares_of(weights: Floats, chosen: np.ndarray) -> Floats:
    """Weights that add up to 1 in each layer. One that was rounded to 0 is still a choice."""
    floor = weights.max(axis=-1, keepdims=True) * 1e-6 + 1e-20
    kept = np.where(chosen, np.maximum(weights, floor), 0)
    return np.asarray(kept / np.maximum(kept.sum(axis=-1, keepdims=True), 1e-30), np.float32)


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Distinct names, with `layer2` before `layer10`."""

    def key(name: str) -> list[str | float]:
        parts = re.split(r"((?:^-)?\d+(?:\.\d+$)?)", name)
        return [float(part) if n % 2 else part.lower() for n, part in enumerate(parts)]

    return sorted(dict.fromkeys(names), key=key)


def join(traces: Sequence[Trace]) -> Trace:
    """Traces of one model as one, with their requests spread evenly among each other."""
    if len(traces) == 1:
        return traces[0]
    shapes = {(trace.layers, trace.choices) for trace in traces}
    sizes = {trace.expert_bytes for trace in traces} - {None}
    if len(shapes) > 1 or len(sizes) > 1:
        raise InputError("the traces differ in layers, choices or expert sizes; use one model's")
    names = in_natural_order(name for trace in traces for name in trace.expert_names)
    check_shape(sum(len(trace.experts) for trace in traces), *shapes.pop(), len(names))
    experts, arrivals, start = [], [], 0
    for trace in traces:
        experts.append(np.array([names.index(n) for n in trace.expert_names], "i2")[trace.experts])
        for position, request in enumerate(trace.requests):
            moved = replace(
                request,
                prompt=range(request.prompt.start + start, request.prompt.stop + start),
                generated=[token + start for token in request.generated],
            )
            arrivals.append((position / len(trace.requests), moved))
        start += len(trace.experts)
    return Trace(
        np.concatenate(experts),
        np.concatenate([trace.shares for trace in traces]),
        tuple(request for _, request in sorted(arrivals, key=lambda arrival: arrival[0])),
        tuple(names),
        sizes.pop() if sizes else None,
        all(trace.weighted for trace in traces),
    )
