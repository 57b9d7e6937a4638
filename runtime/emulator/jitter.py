"""Replays a schedule's events with random durations, each as soon as it may begin."""

from collections import defaultdict
from functools import cache

import numpy as np

from ...models.base import Floats, Record
from ...models.circuit import IDLE
from ...models.job import predecessors
from ...models.schedule import Event, Schedule, Transmit


class Degradation(Record):
    """Simulated completion times. `jitter` is each duration's standard deviation over its mean."""

    jitter: float
    runs: int
    predicted_us: float
    mean_us: float
    median_us: float
    p99_us: float
    worst_us: float


def replay(schedule: Schedule, jitter: float, runs: int = 200, seed: int = 0) -> Degradation:
    """Every piece and reconfiguration takes its planned time by a log-normal factor of mean 1."""
    random, sigma = np.random.default_rng(seed), np.sqrt(np.log1p(jitter**2))
    clock = _Clock(schedule, runs)
    events: list[tuple[int | None, Event]] = [(None, event) for event in schedule.local]
    events += [(n, event) for n, own in enumerate(schedule.switches) for event in own.events]
    for switch, event in sorted(events, key=lambda entry: entry[1].start_us):
        factor = random.lognormal(-(sigma**2) / 2, sigma, runs)
        clock.play(switch, event, (event.end_us - event.start_us) * factor)
    times = clock.completion()
    return Degradation(
        jitter=jitter,
        runs=runs,
        predicted_us=schedule.completion_time_us,
        mean_us=float(times.mean()),
        median_us=float(np.median(times)),
        p99_us=float(np.quantile(times, 0.99)),
        worst_us=float(times.max()),
    )


class _Clock:
    """When things end, in all runs at once. Events come in planned order, after all they await."""

    def __init__(self, schedule: Schedule, runs: int) -> None:
        self._schedule, self._zero = schedule, np.zeros(runs)
        self._steps: dict[int, Floats] = {}
        self._collectives: dict[int, Floats] = {}
        self._ready: dict[int, Floats] = {}
        # For each switch, when it was lit (under None) and when each circuit's ports are free.
        self._busy: dict[int | None, dict[int | None, Floats]] = defaultdict(dict)
        self._share_ports = cache(self._compare_circuits)

    def play(self, switch: int | None, event: Event, duration: Floats) -> None:
        busy = self._busy[switch]
        if not isinstance(event, Transmit):
            self._busy[switch] = {None: self._latest(*busy.values()) + duration}
            return
        step = self._schedule.steps[event.step]
        ports = (
            t for own, t in busy.items() if own is None or self._share_ports(own, step.circuit)
        )
        earlier = (self._steps.get(other, self._zero) for other in step.after)
        end = self._latest(self._ready_at(step.collective), *ports, *earlier) + duration
        busy[step.circuit] = end
        for ends, key in ((self._steps, event.step), (self._collectives, step.collective)):
            ends[key] = np.maximum(ends.get(key, self._zero), end)

    def completion(self) -> Floats:
        collectives = range(len(self._schedule.job.collectives))
        switches = (end for busy in self._busy.values() for end in busy.values())
        return self._latest(
            *map(self._ready_at, collectives), *self._collectives.values(), *switches
        )

    def _ready_at(self, collective: int) -> Floats:
        job, wanted = self._schedule.job, [collective]
        while collective not in self._ready:  # a long chain of compute would overflow the stack
            own = job.collectives[wanted[-1]]
            after = predecessors(own.after, wanted[-1])
            if unknown := [other for other in after if other not in self._ready]:
                wanted += unknown
            else:
                ends = (self._collectives.get(other, self._ready[other]) for other in after)
                self._ready[wanted.pop()] = self._latest(*ends) + own.delay
        return self._ready[collective]

    def _latest(self, *times: Floats) -> Floats:
        latest: Floats = np.maximum.reduce([self._zero, *times])
        return latest

    def _compare_circuits(self, first: int, second: int) -> bool:
        nodes = self._schedule.job.fabric.nodes
        one, other = (self._schedule.circuits[own].peer_array(nodes) for own in (first, second))
        sends_twice = (one != IDLE) & (other != IDLE)
        return bool(sends_twice.any() or np.isin(one[one != IDLE], other).any())
