"""The options that one collective has, with the algorithms that lost."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from ..models.collective import ALGORITHMS, Collective
from ..models.errors import InputError
from ..models.schedule import Contender
from .algorithms.design import Design
from .algorithms.families import FAMILIES
from .algorithms.task import Task
from .algorithms.textbook import textbook
from .lowering import Fragment, lower_custom
from .options import Option, OptionMaker, Setup
from .scheduling.bounds import graph_bound_us
from .size import textbook_fits
from .tasks import Team, teams_of

_MOST_BUILT, _MOST_BUILT_IF_LARGE, _LARGE = 12, 4, 256
_WORTH_BUILDING = 0.998  # of the best time so far


class Menu:
    """A menu that is `like` another, of a collective of about its size, borrows its options."""

    def __init__(self, setup: Setup, collective: Collective, like: "Menu | None" = None) -> None:
        self.setup, self.collective, self.like = setup, collective, like or self
        self.maker = OptionMaker(setup, collective)
        self.teams = self._teams()
        self.bound = setup.bounds.of(collective, self.teams)
        self.is_free = bool(self.teams) and collective.algorithm == "auto"
        self.textbooks = self._textbooks()
        self.options: list[Option] = []
        self.ruled_out: list[Contender] = []
        if like:
            return
        if self.is_free:
            self._design()
        for fragment in list(self.textbooks):
            self._try_textbook(fragment)
        if not self.options:
            raise InputError(self._why_none())
        self.options.sort(key=lambda option: option.time_us)

    @property
    def is_forced(self) -> bool:
        """Whether the job allows the collective no other steps."""
        return not self.is_free and self.textbooks[0].is_forced

    @cached_property
    def lower_bound_us(self) -> float:
        if not self.is_forced:
            return self.bound.time_us
        return max(self.bound.time_us, graph_bound_us(self.textbooks[0].alone(self.setup.network)))

    def own(self, option: Option) -> Option:
        """An option of the menu that this one is like, at this collective's size."""
        return option if self.like is self else self.maker.scaled(self.teams, option)

    def contenders(self) -> tuple[Contender, ...]:
        timed: dict[str, Contender] = {}
        for option in self.options if self.is_free else ():
            if (name := option.fragment.name or "") not in timed:
                bound_us = min(option.time_us, graph_bound_us(option.table.graph))
                timed[name] = Contender(
                    algorithm=name, time_us=option.time_us, lower_bound_us=bound_us
                )
        return (*timed.values(), *sorted(self.ruled_out, key=lambda own: own.lower_bound_us))

    def designed(
        self, team: Team, task: Task, accept: Callable[[Design], bool] = lambda _: True
    ) -> list[Option]:
        """Build the candidates in the order of their promise, while that beats the best so far."""
        tasks = task.without_stragglers()
        candidates = [one for own in tasks for family in FAMILIES for one in family(own)]
        most = task.effort * (_MOST_BUILT_IF_LARGE if task.positions > _LARGE else _MOST_BUILT)
        options: list[Option] = []
        for candidate in sorted(candidates, key=lambda candidate: candidate.estimate_us):
            best_us = min((option.time_us for option in options), default=math.inf)
            is_hopeless = candidate.estimate_us >= best_us * _WORTH_BUILDING
            is_enough = len(options) >= most or best_us <= self.setup.target_us(self.bound.time_us)
            if (is_hopeless or is_enough) and not self.setup.exhaustive:
                break
            if (design := candidate.build()) and accept(design):
                with suppress(InputError):  # it wants a pair that no link joins
                    options += filter(None, [self.maker.within_cap([team], [design])])
        return sorted(options, key=lambda option: option.time_us)

    def _teams(self) -> list[Team]:
        setup, collective = self.setup, self.collective
        if self.like is not self:
            return [
                replace(team, task=team.task.of_size(collective.elements))
                for team in self.like.teams
            ]
        if collective.kind in ("custom", "compute"):
            return []
        return teams_of(setup.network, collective, setup.effort, setup.searches)

    def _textbooks(self) -> list[Fragment]:
        """The named algorithm; or for `auto`, all that this fabric can run."""
        if not self.teams:
            return [lower_custom(self.setup.network, self.collective)]
        if not self.is_free:
            return [self._textbook(self.collective.algorithm)]
        kind, largest = self.collective.kind, max(team.task.positions for team in self.teams)
        fragments = []
        for name in ALGORITHMS[kind]:
            if textbook_fits(kind, name, largest, self.setup.network.nodes):
                with suppress(InputError):
                    fragments.append(self._textbook(name))
        return fragments

    def _textbook(self, name: str) -> Fragment:
        return self.maker.lowered(self.teams, [textbook(name, team.task) for team in self.teams])

    def _design(self) -> None:
        designed = [self.designed(team, team.task) for team in self.teams]
        if len(self.teams) == 1:
            self.options += designed[0]
        elif all(designed):
            designs = [own[0].designs[0] for own in designed]
            self.options += filter(None, [self.maker.within_cap(self.teams, designs)])

    def _try_textbook(self, fragment: Fragment) -> None:
        if self.options and not self.setup.exhaustive and self.setup.max_scratch is None:
            bound_us = graph_bound_us(fragment.alone(self.setup.network))
            if bound_us >= min(option.time_us for option in self.options):
                name = fragment.name or ""
                self.ruled_out.append(
                    Contender(algorithm=name, time_us=None, lower_bound_us=bound_us)
                )
                return
        if option := self.maker.as_it_is(fragment):
            self.options.append(option)
        else:
            self.textbooks.remove(fragment)

    def _why_none(self) -> str:
        if self.maker.least_scratch == math.inf:
            return (
                "groups: no algorithm was found for this wiring; attach the group's nodes to a "
                "common switch, or lay the switches out as `rails` and `leaves`"
            )
        return (
            f"algorithm: needs {self.maker.least_scratch:.0f} bytes of scratch memory, more than "
            "`max_scratch`; raise it" + ", or let `auto` work in chunks" * (not self.is_free)
        )
