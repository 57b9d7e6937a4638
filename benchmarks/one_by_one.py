"""A baseline for iterations: the best textbook algorithm, scheduled for each collective alone.

Each collective is solved alone with each textbook algorithm. In the order in which they become
ready, collectives then take the switches, each with the algorithm that ends soonest. A switch is
changed to a collective's first circuit as soon as it falls idle, so that compute hides the change
where it can, and not at all if it or a like switch holds that circuit. At the end every switch
returns to the circuit that it began with. The result is a schedule, and passes the verifier.
"""

import heapq
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from swot.models.circuit import IDLE, Circuit
from swot.models.collective import ALGORITHMS, Collective
from swot.models.errors import InputError
from swot.models.flows import AnyFlow
from swot.models.job import Job, predecessors
from swot.models.schedule import (
    Baselines,
    CollectiveResult,
    Event,
    Reconfigure,
    Schedule,
    Step,
    Timeline,
)
from swot.optimizer.solve import solve
from swot.optimizer.verifier import verify

_ROUNDING_US = 1e-4


@dataclass(frozen=True)
class _Alone:
    """A collective's own schedule, and where its circuits and flows stand in the joint lists."""

    schedule: Schedule
    circuits: list[int]
    first_flow: int


class _Library:
    """The lone schedules of a job's collectives."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.circuits: list[Circuit] = []
        self.flows: list[AnyFlow] = []
        self._numbers: dict[bytes, int] = {}
        self.holds = cache(self._holds)
        solved = cache(self._solve)
        bare = {"name": None, "after": None, "delay": 0.0}
        self.options = [solved(entry.model_copy(update=bare)) for entry in job.collectives]

    def _solve(self, collective: Collective) -> list[_Alone]:
        options = []
        for algorithm in ALGORITHMS.get(collective.kind, ()):
            named = collective.model_copy(update={"algorithm": algorithm})
            with suppress(InputError):  # this algorithm cannot run on this fabric
                schedule = solve(Job(fabric=self.job.fabric, collectives=(named,)))
                numbers = [self._number(circuit) for circuit in schedule.circuits]
                options.append(_Alone(schedule, numbers, len(self.flows)))
                self.flows += schedule.flows
        if not options and collective.kind != "compute":
            raise InputError(f"no textbook algorithm runs this {collective.kind}")
        return options

    def _number(self, circuit: Circuit) -> int:
        peers = circuit.peer_array(self.job.fabric.nodes).tobytes()
        if self._numbers.setdefault(peers, len(self.circuits)) == len(self.circuits):
            self.circuits.append(circuit)
        return self._numbers[peers]

    def _holds(self, held: int, wanted: int) -> bool:
        has, needs = (self.circuits[n].peer_array(self.job.fabric.nodes) for n in (held, wanted))
        return bool(((needs == IDLE) | (needs == has)).all())


class _Run:
    """One pass through the job. A switch with no initial circuit is preset for its first use."""

    def __init__(self, library: _Library, initial: list[int | None]) -> None:
        self.library, self.switches = library, library.job.fabric.switch_list
        self.initial, self.held = list(initial), list(initial)
        self.free_us, self.servers_free_us = [0.0] * len(initial), 0.0
        self.events: list[list[Event]] = [[] for _ in initial]
        self.local: list[Event] = []
        self.steps: list[Step] = []
        self.results: dict[int, CollectiveResult] = {}
        replay(library.job, self._run)

    def _run(self, index: int, ready_us: float) -> float:
        self.results[index] = CollectiveResult(
            algorithm=None, ready_us=ready_us, end_us=ready_us, scratch_bytes=0, movements=()
        )
        if fits := [(alone, *self._fit(alone, ready_us)) for alone in self.library.options[index]]:
            best = min(fits, key=lambda fit: fit[1] + fit[0].schedule.completion_time_us)
            self._place(index, ready_us, *best)
        return self.results[index].end_us

    def _fit(self, alone: _Alone, ready_us: float) -> tuple[float, dict[int, Timeline]]:
        """The earliest start, and which switch takes each of the lone schedule's timelines."""
        start_us, taken, local = ready_us, {}, alone.schedule.local
        if local:
            start_us = max(start_us, self.servers_free_us - local[0].start_us + _ROUNDING_US)
        used = [(own, line) for own, line in enumerate(alone.schedule.switches) if line.events]
        for own, line in sorted(used, key=lambda entry: entry[1].events[0].start_us):
            lit_us = {
                switch: self.free_us[switch] + spec.dark_us * self._changes(switch, alone, line)
                for switch, spec in enumerate(self.switches)
                if switch not in taken and spec == self.switches[own]
            }
            # Of the switches that are in time, one that needs no change is the best.
            due_us = ready_us + line.events[0].start_us
            switch = min(
                lit_us, key=lambda s: (max(lit_us[s], due_us), self._changes(s, alone, line))
            )
            taken[switch] = line
            start_us = max(start_us, lit_us[switch] - line.events[0].start_us + _ROUNDING_US)
        return start_us, taken

    def _changes(self, switch: int, alone: _Alone, line: Timeline) -> bool:
        if line.initial is None or line.events[0].type == "reconfigure":
            return False
        held = self.held[switch]
        return held is not None and not self.library.holds(held, alone.circuits[line.initial])

    def _reconfigure(self, switch: int, circuit: int) -> None:
        start_us = self.free_us[switch]
        end_us = start_us + self.switches[switch].dark_us
        self._append(switch, Reconfigure(circuit=circuit, start_us=start_us, end_us=end_us))

    def _append(self, switch: int, event: Event) -> None:
        self.events[switch].append(event)
        self.free_us[switch] = max(self.free_us[switch], event.end_us)
        if event.type == "reconfigure":
            self.held[switch] = event.circuit

    def _place(
        self, index: int, ready_us: float, alone: _Alone, at_us: float, lines: dict[int, Timeline]
    ) -> None:
        schedule, first = alone.schedule, len(self.steps)

        def moved(event: Event) -> Event:
            times = {"start_us": event.start_us + at_us, "end_us": event.end_us + at_us}
            if event.type == "transmit":
                return event.model_copy(update=times | {"step": event.step + first})
            return event.model_copy(update=times | {"circuit": alone.circuits[event.circuit]})

        def renumbered(steps: Iterable[int]) -> tuple[int, ...]:
            return tuple(step + first for step in steps)

        for switch, line in lines.items():
            if line.initial is not None and self.held[switch] is None:
                self.initial[switch] = self.held[switch] = alone.circuits[line.initial]
            elif line.initial is not None and self._changes(switch, alone, line):
                self._reconfigure(switch, alone.circuits[line.initial])
            for event in line.events:
                self._append(switch, moved(event))
        for event in map(moved, schedule.local):
            self.local.append(event)
            self.servers_free_us = max(self.servers_free_us, event.end_us)
        for step in schedule.steps:
            circuit, after = alone.circuits[step.circuit], renumbered(step.after)
            self.steps.append(
                Step(collective=index, circuit=circuit, bytes=step.bytes, after=after)
            )
        (result,) = schedule.collectives
        movements = tuple(
            movement.model_copy(
                update={
                    "flow": movement.flow + alone.first_flow,
                    "hops": tuple(map(renumbered, movement.hops)),
                }
            )
            for movement in result.movements
        )
        self.results[index] = result.model_copy(
            update={"ready_us": ready_us, "end_us": result.end_us + at_us, "movements": movements}
        )

    def closed(self) -> Schedule:
        job = self.library.job
        for switch, circuit in enumerate(self.initial):
            if circuit is not None and circuit != self.held[switch]:
                self._reconfigure(switch, circuit)
        results = tuple(result for _, result in sorted(self.results.items()))
        took_us = max(*self.free_us, *(result.end_us for result in results))
        lines = zip(self.initial, self.events, strict=True)
        return Schedule.model_construct(
            job=job,
            completion_time_us=took_us,
            exposed_us=took_us - replay(job, lambda _, ready_us: ready_us),
            lower_bound_us=0.0,
            graph_lower_bound_us=0.0,
            status="feasible",
            baselines=Baselines(one_shot_us=None, strawman_us=None, ideal_us=None),
            assumed={},
            collectives=results,
            circuits=tuple(self.library.circuits),
            steps=tuple(self.steps),
            switches=tuple(Timeline(initial=first, events=tuple(rest)) for first, rest in lines),
            local=tuple(self.local),
            flows=tuple(self.library.flows),
        )


def replay(job: Job, run: Callable[[int, float], float]) -> float:
    """Call `run(position, ready_us) -> end_us` in the order of readiness. Returns the last end."""
    before = [predecessors(entry.after, index) for index, entry in enumerate(job.collectives)]
    followers: list[list[int]] = [[] for _ in before]
    for index, others in enumerate(before):
        for other in others:
            followers[other].append(index)
    ready = sorted((entry.delay, n) for n, entry in enumerate(job.collectives) if not before[n])
    ends: dict[int, float] = {}
    while ready:
        ready_us, index = heapq.heappop(ready)
        ends[index] = run(index, ready_us)
        for follower in followers[index]:
            if all(other in ends for other in before[follower]):
                free_us = max(ends[other] for other in before[follower])
                heapq.heappush(ready, (free_us + job.collectives[follower].delay, follower))
    return max(ends.values())


def one_by_one(job: Job) -> Schedule:
    """The better of beginning on the first circuits used and beginning on the last."""
    library = _Library(job)
    preset = _Run(library, [None] * len(job.fabric.switch_list))
    carried_over = _Run(library, preset.held)
    best = min(preset.closed(), carried_over.closed(), key=lambda run: run.completion_time_us)
    verify(best)
    return best
