"""Join the collectives' steps into the step graph of the whole job."""

from dataclasses import dataclass
from itertools import accumulate

from ..models.job import Job, predecessors
from .lowering import Fragment
from .scheduling.graph import START, Step, StepGraph, Waits
from .scheduling.network import Network
from .scheduling.timetable import Timetable


@dataclass(frozen=True)
class Outcome:
    """One way to run the whole job."""

    fragments: list[Fragment]
    table: Timetable

    @property
    def time_us(self) -> float:
        return self.table.time_us


def first_steps(fragments: list[Fragment]) -> list[int]:
    return [0, *accumulate(len(fragment.steps) for fragment in fragments)]


def joined(job: Job, network: Network, fragments: list[Fragment]) -> StepGraph:
    """A collective with no steps passes on what it waits for, with its delay added."""
    steps: list[Step] = []
    ends: list[Waits] = []
    awaited: set[int] = set()
    for index, (collective, fragment) in enumerate(zip(job.collectives, fragments, strict=True)):
        before = predecessors(collective.after, index)
        awaited.update(before)
        gate, first = _latest([ends[other] for other in before], collective.delay), len(steps)
        moved: dict[int, Waits] = {}
        for circuit, size, element, waits in fragment.steps:
            if (own := moved.get(id(waits))) is None:
                own = moved[id(waits)] = gate if waits[0][0] == START else _moved(waits, first)
            steps.append(Step(circuit, size, element, own))
        ends.append(_moved(fragment.finish, first) if fragment.steps else gate)
    finish = _latest([own for index, own in enumerate(ends) if index not in awaited], 0.0)
    return StepGraph(network, steps, finish, job.start)


def _moved(waits: Waits, first: int) -> Waits:
    return tuple([(first + before, delay) for before, delay in waits])


def _latest(several: list[Waits], delay_us: float) -> Waits:
    longest: dict[int, float] = {} if several else {START: 0.0}
    for waits in several:
        for before, delay in waits:
            longest[before] = max(longest.get(before, 0.0), delay)
    return tuple([(before, delay + delay_us) for before, delay in longest.items()])


def critical_path_us(
    job: Job, lengths_us: list[float], earliest_us: list[float] | None = None
) -> list[float]:
    """When each collective ends if it takes its length and waits for nothing but the others."""
    ends: list[float] = []
    for index, (collective, length_us) in enumerate(zip(job.collectives, lengths_us, strict=True)):
        ready_us = max([ends[n] for n in predecessors(collective.after, index)], default=0.0)
        ends.append(
            max(ready_us + collective.delay + length_us, earliest_us[index] if earliest_us else 0.0)
        )
    return ends


def tails_us(job: Job, lengths_us: list[float]) -> list[float]:
    """How long the job goes on after each collective, if each takes its length."""
    tails = [0.0] * len(lengths_us)
    for index, collective in reversed(list(enumerate(job.collectives))):
        for before in predecessors(collective.after, index):
            tails[before] = max(tails[before], collective.delay + lengths_us[index] + tails[index])
    return tails
