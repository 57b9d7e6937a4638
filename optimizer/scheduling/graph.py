"""The step graph, and the pieces that its steps are cut into."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from ...models.job import Start
from .network import Network

START = -1
Waits: TypeAlias = tuple[tuple[int, float], ...]
"""Pairs of what must end first (START for the job's start) and the delay after it, in us."""


class Step(NamedTuple):
    circuit: int
    size: int
    element: int
    waits: Waits


class Piece(NamedTuple):
    """In a list of pieces, each follows those of the steps it waits for, and its link's earlier."""

    step: int
    link: int
    size: int
    reconfigures: bool = False  # even if its circuit would fit beside the one before


def ready_us(waits: Waits, ends: list[float]) -> float:
    """`ends` has one more entry than needed, a zero, for START."""
    return max([ends[before] + delay for before, delay in waits], default=0.0)


@dataclass(frozen=True)
class StepGraph:
    """Steps wait only for earlier steps. The job ends when `finish` has passed."""

    network: Network
    steps: list[Step]
    finish: Waits
    start: Start

    @cached_property
    def delays_us(self) -> list[float] | None:
        """For a chain, the delay before each step and after the last; for other graphs, None."""
        delays = []
        for position, waits in enumerate([*(step.waits for step in self.steps), self.finish]):
            direct = [delay for before, delay in waits if before == position - 1]
            if position and not direct:
                return None
            delays.append(max(direct, default=0.0))
        return delays

    @cached_property
    def levels(self) -> list[list[int]]:
        """The steps by the length of the longest chain before them."""
        depths = [0] * (len(self.steps) + 1)
        levels: list[list[int]] = []
        for index, step in enumerate(self.steps):
            depth = max([depths[before] for before, _ in step.waits], default=0)
            depths[index] = depth + 1
            if depth == len(levels):
                levels.append([])
            levels[depth].append(index)
        return levels

    def reversed(self) -> "StepGraph":
        """The chain run backwards, which takes just as long."""
        assert self.delays_us is not None
        delays = self.delays_us[::-1]
        steps = [
            step._replace(waits=((position - 1, delays[position]),))
            for position, step in enumerate(reversed(self.steps))
        ]
        return StepGraph(self.network, steps, ((len(steps) - 1, delays[-1]),), "preset")
