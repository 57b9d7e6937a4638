"""One-shot, strawman and ideal for a whole job, each with the textbook algorithms best for it."""

from collections.abc import Iterator
from functools import cache

from ..models import limits
from ..models.job import predecessors
from ..models.schedule import Baselines
from .joining import Outcome, joined
from .lowering import Fragment
from .menu import Menu
from .options import Setup
from .scheduling.one_shot import OneShot, one_shot
from .scheduling.strawman import Lockstep, change_us, lockstep, strawman_pieces
from .scheduling.timetable import timetable


class Rivals:
    def __init__(self, setup: Setup, menus: list[Menu]) -> None:
        self.setup, self.menus = setup, menus
        self._lockstep = cache(lambda fragment: lockstep(setup.network, fragment.steps))
        self.baselines = Baselines(one_shot_us=None, strawman_us=None, ideal_us=None)
        self._one_shot: tuple[list[Fragment], OneShot] | None = None
        if all(menu.textbooks for menu in menus):
            strawman_us, self._strawman = self._in_lockstep(changes=True)
            self._one_shot = min(self._one_shots(), key=lambda own: own[1].time_us, default=None)
            self.baselines = Baselines(
                one_shot_us=self._one_shot[1].time_us if self._one_shot else None,
                strawman_us=strawman_us,
                ideal_us=self._in_lockstep(changes=False)[0],
            )

    def quicker_than(self, time_us: float) -> Iterator[Outcome]:
        """The baselines' own schedules, where they beat the time."""
        job, network = self.setup.job, self.setup.network
        if self._one_shot and self._one_shot[1].time_us < time_us * (1 - 1e-12):
            fragments, fixed = self._one_shot
            yield Outcome(fragments, timetable(joined(job, network, fragments), fixed.pieces()))
        strawman_us = self.baselines.strawman_us
        if strawman_us is not None and strawman_us < time_us * (1 - 1e-12):
            graph = joined(job, network, self._strawman)
            yield Outcome(self._strawman, timetable(graph, strawman_pieces(graph)))

    def _in_lockstep(self, changes: bool) -> tuple[float, list[Fragment]]:
        """Collectives take the fabric in turn. A change may begin during compute."""
        job, network = self.setup.job, self.setup.network
        ends: list[float] = []
        chosen = []
        first = held = None
        free_us = 0.0
        for index, (collective, menu) in enumerate(zip(job.collectives, self.menus, strict=True)):
            ready_us = max([ends[n] for n in predecessors(collective.after, index)], default=0.0)
            options: list[tuple[float, Fragment, Lockstep]] = []
            for fragment in menu.textbooks:
                run = self._lockstep(fragment)
                lit_us = free_us if fragment.steps else 0.0
                is_set = run.first in (None, held) or (held is None and job.start != "cold")
                if changes and run.first is not None and not is_set:
                    lit_us += change_us(network, run.first)
                end_us = max(ready_us + collective.delay, lit_us) + run.sending_us
                options.append((end_us + changes * run.changing_us, fragment, run))
            end_us, fragment, run = min(options, key=lambda option: option[0])
            ends.append(end_us)
            chosen.append(fragment)
            free_us = end_us if fragment.steps else free_us
            first = run.first if first is None else first
            held = held if run.last is None else run.last
        if changes and job.start == "repeat" and first is not None and self._changes_at_all(chosen):
            ends.append(
                free_us
                + change_us(network, first) * (held != first or not self._same_links(chosen))
            )
        return max(ends), chosen

    def _changes_at_all(self, chosen: list[Fragment]) -> bool:
        return len({step.circuit for fragment in set(chosen) for step in fragment.steps}) > 1

    def _same_links(self, chosen: list[Fragment]) -> bool:
        carriers = self.setup.network.carriers
        return (
            len({carriers(step.circuit) for fragment in set(chosen) for step in fragment.steps})
            == 1
        )

    def _one_shots(self) -> Iterator[tuple[list[Fragment], OneShot]]:
        """Try each algorithm wherever it applies, with those of fewest circuits elsewhere."""
        network = self.setup.network
        circuits = {
            fragment: {step.circuit for step in fragment.steps}
            for menu in self.menus
            for fragment in menu.textbooks
        }
        tried = set()
        for name in dict.fromkeys(fragment.name for fragment in circuits):
            pick = {
                menu: min(menu.textbooks, key=lambda own: (own.name != name, len(circuits[own])))
                for menu in dict.fromkeys(self.menus)
            }
            needed = set().union(*(circuits[fragment] for fragment in pick.values()))
            full = [
                c
                for c in needed
                if network.is_full[c] and not network.links[network.carriers(c)[-1]].local
            ]
            fragments = [pick[menu] for menu in self.menus]
            fits = sum(len(fragment.steps) for fragment in fragments) <= limits.STEPS
            if fits and len(full) <= len(network.links) and tuple(pick.values()) not in tried:
                tried.add(tuple(pick.values()))
                if fixed := one_shot(joined(self.setup.job, network, fragments)):
                    yield fragments, fixed
