"""Search along the collectives, in the order in which they start, for each one's option."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...models.job import predecessors
from ..joining import critical_path_us, tails_us
from ..menu import Menu
from ..options import Option, Setup
from .handover import Handovers
from .variants import Variants

_BEAM_WORK = 12_000  # states × collectives
_POLICY_WORK = 150_000  # runs × collectives


class Choice(NamedTuple):
    collective: int
    option: Option
    links: dict[int, int]  # from those of the option's own schedule


class _Path(NamedTuple):
    promise_us: float  # when the job can end at best
    time_us: float
    state: int
    ready_us: dict[int, float]  # of the collectives that wait for one already placed
    last: Choice | None
    before: "_Path | None"

    def choices(self) -> list[Choice]:
        path: _Path | None = self
        found = []
        while path and path.last:
            found.append(path.last)
            path = path.before
        return found[::-1]


class Sequencer:
    def __init__(self, setup: Setup, variants: Variants, menus: list[Menu]) -> None:
        self.job, self.variants, self.menus = setup.job, variants, menus
        self.effort = setup.effort
        job, lengths_us = setup.job, [menu.options[0].time_us for menu in menus]
        self.handovers = Handovers(setup.network, job.start == "cold", job.start == "repeat")
        self.followers: list[list[int]] = [[] for _ in menus]
        for index, collective in enumerate(job.collectives):
            for before in predecessors(collective.after, index):
                self.followers[before].append(index)
        self.tails_us = tails_us(job, lengths_us)
        ends_us = critical_path_us(job, lengths_us)
        starts_us = [
            max([ends_us[n] for n in predecessors(own.after, index)], default=0.0) + own.delay
            for index, own in enumerate(job.collectives)
        ]
        self.order = sorted(range(len(menus)), key=starts_us.__getitem__)

    def best(self) -> Iterator[list[Choice]]:
        """A few ways, the most promising first."""
        options = {menu: self.variants.of(menu) for menu in self.variants.repeats}
        width = int(self.effort * min(max(_BEAM_WORK // len(self.menus), 3), 32))
        paths = [self._search(options.__getitem__, width), *self._policies()]
        paths.append(self._search(lambda menu: menu.options[:1], 1))
        seen: list[list[Choice]] = []
        for path in sorted(paths, key=lambda path: path.promise_us):
            if (choices := path.choices()) not in seen:
                seen.append(choices)
                yield choices

    def _policies(self) -> Iterator[_Path]:
        """Each circle keeps to one share of the switches.

        That finds the switches set aside for good, whose gain comes too late for the beam to see.
        """
        variants = self.variants
        circle_of = {menu: n for n, circle in enumerate(variants.circles) for menu in circle}
        tried: dict[tuple[int, ...], _Path] = {}

        def run(shares: tuple[int, ...]) -> _Path:
            def options(menu: Menu) -> list[Option]:
                steady = (
                    variants.steady[menu].get(shares[circle_of[menu]])
                    if menu in circle_of
                    else None
                )
                return [steady or menu.options[0]]

            if shares not in tried:
                tried[shares] = self._search(options, 1)
            return tried[shares]

        fewest = tuple(
            min(
                (n for n in own if all(n in variants.steady[menu] for menu in circle)),
                default=own[0],
            )
            for own, circle in zip(variants.shares, variants.circles, strict=True)
        )
        for shares in dict.fromkeys([tuple(own[0] for own in variants.shares), fewest]):
            yield run(shares)
            while len(tried) * len(self.menus) < _POLICY_WORK * self.effort:
                near = [
                    (*shares[:circle], share, *shares[circle + 1 :])
                    for circle, own in enumerate(variants.shares)
                    for share in own
                ]
                nearest = min([shares, *near[:64]], key=lambda own: run(own).promise_us)
                if nearest == shares:
                    break
                shares = nearest
            yield run(shares)

    def _search(self, options_of: Callable[[Menu], list[Option]], width: int) -> _Path:
        handovers = self.handovers
        dark_us = handovers.longest_dark_us
        paths = [_Path(0.0, 0.0, handovers.first, {}, None, None)]
        for index in self.order:
            options, delay_us = options_of(self.menus[index]), self.job.collectives[index].delay
            best: dict[int, tuple[float, float, int, _Path, Option, dict[int, int]]] = {}
            tail_us, worst_kept = self.tails_us[index], (math.inf, math.inf)
            for option in options:
                if len(best) >= width:
                    worst_kept = sorted(own[:2] for own in best.values())[width - 1]
                for path in paths:
                    ready_us = path.ready_us.get(index, 0.0) + delay_us
                    end_us = ready_us + option.time_us
                    if (max(path.promise_us, end_us + tail_us), end_us) > worst_kept:
                        continue
                    since_us = min(round(ready_us - path.time_us, 3), dark_us + 1e3)
                    length_us, state, links = handovers.move(
                        path.state, since_us, option, ready_us < dark_us
                    )
                    end_us = ready_us + length_us
                    promise_us = max(path.promise_us, end_us + tail_us)
                    if state not in best or (promise_us, end_us) < best[state][:2]:
                        best[state] = promise_us, end_us, state, path, option, links
            paths = []
            for promise_us, end_us, state, path, option, links in sorted(
                best.values(), key=lambda own: own[:3]
            )[:width]:
                ready = path.ready_us.copy()
                ready.pop(index, None)
                for follower in self.followers[index]:
                    ready[follower] = max(ready.get(follower, 0.0), end_us)
                paths.append(
                    _Path(promise_us, end_us, state, ready, Choice(index, option, links), path)
                )
        closed = [
            path._replace(
                promise_us=max(path.promise_us, path.time_us + handovers.closing_us(path.state))
            )
            for path in paths
        ]
        return min(closed, key=lambda path: path.promise_us)
