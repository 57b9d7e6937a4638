"""An option is one way to run a collective, scheduled as if it had the fabric to itself."""

import math
from dataclasses import dataclass, field
from typing import Any

from ..models import limits
from ..models.collective import Collective
from ..models.job import Job
from .algorithms.design import Design, in_chunks, resized
from .bounds import Bounds
from .lowering import Fragment, Part, lower
from .scheduling.bounds import graph_bound_us
from .scheduling.network import Network
from .scheduling.scheduler import polish, schedule
from .scheduling.splitting import with_shares
from .scheduling.timetable import Timetable, timetable
from .scratch import scratch_bytes
from .tasks import Team

_MOST_CHUNKS = 1024


@dataclass(frozen=True)
class Setup:
    """What all collectives of one job share."""

    job: Job
    network: Network
    bounds: Bounds
    max_scratch: int | None
    effort: float = 1.0
    exhaustive: bool = False  # schedule even what cannot win
    searches: dict[object, Any] = field(default_factory=dict)

    def target_us(self, bound_us: float) -> float:
        """The time at which a search may stop."""
        return bound_us / (1 - self.job.solver.gap)


@dataclass(frozen=True, eq=False)
class Option:
    fragment: Fragment
    table: Timetable

    @property
    def time_us(self) -> float:
        return self.table.time_us

    @property
    def designs(self) -> list[Design]:
        return [part.design for part, _ in self.fragment.parts]


class OptionMaker:
    """Takes one design for each team of a collective."""

    def __init__(self, setup: Setup, collective: Collective) -> None:
        self.setup, self.collective = setup, collective
        self.least_scratch = math.inf  # of the options that were over the cap

    def lowered(self, teams: list[Team], designs: list[Design]) -> Fragment:
        parts = [
            Part(team.groups, team.nodes, own) for team, own in zip(teams, designs, strict=True)
        ]
        return lower(self.setup.network, parts, self.collective.element_bytes)

    def as_it_is(self, fragment: Fragment) -> Option | None:
        """None if it needs more scratch memory than the job allows."""
        option = self._schedule(fragment)
        return option if self._excess(option) <= 1 else None

    def within_cap(self, teams: list[Team], designs: list[Design]) -> Option | None:
        """In chunks, where the scratch memory takes that; None if even that fails."""
        option, chunks = self._schedule(self.lowered(teams, designs)), 1
        most = min(_MOST_CHUNKS, limits.STEPS // 10 // len(option.fragment.steps))
        while (excess := self._excess(option)) > 1:
            if (chunks := max(chunks + 1, math.ceil(chunks * excess))) > most:
                return None
            smaller = [cut for own in designs if (cut := in_chunks(own, chunks, overlapped=False))]
            if len(smaller) < len(designs):
                return None
            option = self._schedule(self.lowered(teams, smaller))
        return option

    def scaled(self, teams: list[Team], option: Option) -> Option:
        """The option of a collective that differs only in size, on the same links."""
        designs = [resized(own, team.task) for team, own in zip(teams, option.designs, strict=True)]
        fragment, pieces = self.lowered(teams, designs), option.table.pieces
        graph = fragment.alone(self.setup.network)
        return Option(fragment, with_shares(graph, pieces, [piece.size for piece in pieces]))

    def _schedule(self, fragment: Fragment) -> Option:
        graph = fragment.alone(self.setup.network)
        if fragment.drafted is not None:
            return Option(fragment, timetable(graph, fragment.drafted))
        target_us = self.setup.target_us(graph_bound_us(graph))
        table = schedule(graph, target_us, effort=self.setup.effort)
        return Option(fragment, polish(table, target_us))

    def _excess(self, option: Option) -> float:
        """The option's scratch memory over what the job allows."""
        cap = self.setup.max_scratch
        if cap is None:
            return 0.0
        needed = scratch_bytes(self.collective, option.fragment, option.table, 0)
        if needed > cap:
            self.least_scratch = min(self.least_scratch, needed)
        return needed / max(cap, 0.5)
