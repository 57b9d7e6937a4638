"""The ways in which one collective could run, each scheduled as if it had the fabric to itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..models import limits
from ..models.collective import ALGORITHMS, Collective
from ..models.errors import InputError
from ..models.job import Job
from ..models.schedule import Contender
from .algorithms.design import Design, in_chunks
from .algorithms.families import FAMILIES
from .algorithms.task import Task
from .algorithms.textbook import textbook
from .bounds import Bounds
from .lowering import Fragment, Part, lower, lower_custom
from .scheduling.bounds import graph_bound_us
from .scheduling.network import Network
from .scheduling.scheduler import polish, schedule
from .scheduling.timetable import Timetable
from .scratch import scratch_bytes
from .size import textbook_fits
from .tasks import Team, teams_of

_MOST_BUILT = 4
_WORTH_BUILDING = 0.998  # of the best time so far
_MOST_CHUNKS = 1024


@dataclass(frozen=True, eq=False)
class Option:
    fragment: Fragment
    table: Timetable

    @property
    def time_us(self) -> float:
        return self.table.time_us


@dataclass(frozen=True)
class Setup:
    """What all collectives of one job share."""

    job: Job
    network: Network
    bounds: Bounds
    max_scratch: int | None
    effort: float = 1.0
    searches: dict[object, Any] = field(default_factory=dict, init=False)
    exhaustive: bool = False  # schedule even what cannot win


@dataclass(eq=False)
class Menu:
    setup: Setup
    collective: Collective
    options: list[Option] = field(default_factory=list)
    textbooks: list[Fragment] = field(default_factory=list)
    ruled_out: list[Contender] = field(default_factory=list)
    least_scratch: float = math.inf  # of the options over the cap

    def __post_init__(self) -> None:
        collective, network = self.collective, self.setup.network
        moves = collective.kind not in ("custom", "compute")
        self.teams = (
            teams_of(network, collective, self.setup.effort, self.setup.searches) if moves else []
        )
        self.bound = self.setup.bounds.of(collective, self.teams)
        self.is_free = bool(self.teams) and collective.algorithm == "auto"
        if self.is_free:
            self._choose()
        else:
            fragment = (
                self._textbook(collective.algorithm)
                if self.teams
                else lower_custom(network, collective)
            )
            self.textbooks.append(fragment)
            self._try_textbook(fragment)
        if not self.options:
            raise InputError(self._why_none())
        self.options.sort(key=lambda option: option.time_us)

    @cached_property
    def lower_bound_us(self) -> float:
        fragment = self.options[0].fragment
        if self.is_free or not fragment.is_forced:
            return self.bound.time_us
        return max(self.bound.time_us, graph_bound_us(fragment.alone(self.setup.network)))

    def contenders(self) -> tuple[Contender, ...]:
        timed = {}
        for option in reversed(self.options) if self.is_free else ():
            timed[option.fragment.name] = Contender(
                algorithm=option.fragment.name or "",
                time_us=option.time_us,
                lower_bound_us=min(option.time_us, graph_bound_us(option.table.graph)),
            )
        ranked = sorted(timed.values(), key=lambda contender: contender.time_us or 0)
        return (*ranked, *sorted(self.ruled_out, key=lambda contender: contender.lower_bound_us))

    def scheduled(self, designs: list[tuple[Team, Design]]) -> Option | None:
        """None if the designs need more scratch memory than the job allows, even in chunks."""
        option, chunks = self._schedule(self._lower(designs)), 1
        while (excess := self._excess(option)) > 1:
            chunks = max(chunks + 1, math.ceil(chunks * excess))
            if (
                chunks > _MOST_CHUNKS
                or chunks * sum(len(d.hops) for _, d in designs) > limits.STEPS // 10
            ):
                return None
            pieces = [
                (team, in_chunks(design, chunks, overlapped=False)) for team, design in designs
            ]
            smaller = [(team, design) for team, design in pieces if design]
            if len(smaller) < len(designs):
                return None
            option = self._schedule(self._lower(smaller))
        return option

    def designed(
        self, team: Team, task: Task, accept: Callable[[Design], bool] | None = None
    ) -> list[Option]:
        """Build the candidates in the order of their promise, while that beats the best so far."""
        candidates = [
            candidate
            for own in task.without_stragglers()
            for family in FAMILIES
            for candidate in family(own)
        ]
        candidates.sort(key=lambda candidate: candidate.estimate_us)
        options: list[Option] = []
        for candidate in candidates:
            best_us = min((option.time_us for option in options), default=np.inf)
            is_enough = len(options) >= (
                _MOST_BUILT if task.positions > 256 else 3 * _MOST_BUILT
            ) * task.effort or best_us <= self._target_us(self.bound.time_us)
            if not self.setup.exhaustive and (
                is_enough or candidate.estimate_us >= best_us * _WORTH_BUILDING
            ):
                break
            design = candidate.build()
            if (
                design
                and (accept is None or accept(design))
                and (option := self._try(team, design))
            ):
                options.append(option)
        return sorted(options, key=lambda option: option.time_us)

    def _try(self, team: Team, design: Design) -> Option | None:
        try:
            return self.scheduled([(team, design)])
        except InputError:  # it wants a pair that no link joins
            return None

    def _choose(self) -> None:
        designed = [self.designed(team, team.task) for team in self.teams]
        if len(self.teams) == 1:
            self.options += designed[0]
        elif all(designed):
            designs = [own[0].fragment.parts[0][0].design for own in designed]
            self.options += filter(
                None, [self.scheduled(list(zip(self.teams, designs, strict=True)))]
            )
        largest = max(team.task.positions for team in self.teams)
        for name in ALGORITHMS[self.collective.kind]:
            try:
                if textbook_fits(self.collective.kind, name, largest, self.setup.network.nodes):
                    self.textbooks.append(self._textbook(name))
            except InputError:
                continue
        for fragment in list(self.textbooks):
            self._try_textbook(fragment)

    def _try_textbook(self, fragment: Fragment) -> None:
        if self.options and not self.setup.exhaustive:
            bound_us = graph_bound_us(fragment.alone(self.setup.network))
            if (
                bound_us >= min(option.time_us for option in self.options)
                and not self.setup.max_scratch
            ):
                name = fragment.name or ""
                self.ruled_out.append(
                    Contender(algorithm=name, time_us=None, lower_bound_us=bound_us)
                )
                return
        option = self._schedule(fragment)
        if self._excess(option) <= 1:
            self.options.append(option)
        else:
            self.textbooks.remove(fragment)

    def _textbook(self, name: str) -> Fragment:
        return self._lower([(team, textbook(name, team.task)) for team in self.teams])

    def _lower(self, designs: list[tuple[Team, Design]]) -> Fragment:
        parts = [Part(team.groups, team.nodes, design) for team, design in designs]
        return lower(self.setup.network, parts, self.collective.element_bytes)

    def _schedule(self, fragment: Fragment) -> Option:
        graph = fragment.alone(self.setup.network)
        if fragment.drafted is not None:
            return Option(fragment, schedule(graph, 0.0, fragment.drafted))
        target_us = self._target_us(graph_bound_us(graph))
        return Option(
            fragment, polish(schedule(graph, target_us, effort=self.setup.effort), target_us)
        )

    def _target_us(self, bound_us: float) -> float:
        return bound_us / (1 - self.setup.job.solver.gap)

    def _excess(self, option: Option) -> float:
        """The option's scratch memory over what the job allows."""
        cap = self.setup.max_scratch
        if cap is None:
            return 0.0
        needed = scratch_bytes(self.collective, option.fragment, option.table, 0)
        if needed > cap:
            self.least_scratch = min(self.least_scratch, needed)
        return needed / max(cap, 0.5)

    def _why_none(self) -> str:
        if self.least_scratch < math.inf:
            hint = (
                "raise it" if self.is_free else "raise it, or let `algorithm: auto` work in chunks"
            )
            return (
                f"algorithm: needs {self.least_scratch:.0f} bytes of scratch memory, "
                f"more than `max_scratch`; {hint}"
            )
        return (
            "groups: no algorithm was found for this wiring; attach the group's nodes to a common "
            "switch, or lay the switches out as `rails` and `leaves`"
        )
