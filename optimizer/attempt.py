"""One pass of the default path over a whole job."""

from dataclasses import dataclass

from ..models.collective import Collective
from ..models.errors import InputError
from ..models.job import Job
from ..models.schedule import Baselines
from .baselines import Rivals
from .bounds import Bounds
from .iteration import outcomes
from .joining import Outcome, critical_path_us
from .menu import Menu, Setup
from .scheduling.bounds import graph_bound_us
from .scheduling.network import Network


@dataclass(frozen=True)
class Attempt:
    setup: Setup
    menus: list[Menu]
    outcome: Outcome
    baselines: Baselines
    bound_us: float
    graph_bound_us: float

    @property
    def is_forced(self) -> bool:
        """Whether the job allows no other step graph, so that this graph's bound is the job's."""
        return all(not menu.is_free and menu.options[0].fragment.is_forced for menu in self.menus)


def attempt(
    job: Job, max_scratch: int | None, effort: float = 1.0, exhaustive: bool = False
) -> Attempt:
    network = Network(job.fabric)
    setup = Setup(job, network, Bounds(network), max_scratch, effort, exhaustive)
    menus = _menus(setup)
    rivals = Rivals(setup, menus)
    best = min(outcomes(setup, menus), key=lambda outcome: outcome.time_us)
    best = min([best, *rivals.quicker_than(best.time_us)], key=lambda outcome: outcome.time_us)
    bound_us, own_us = _job_bound_us(setup, menus), graph_bound_us(best.table.graph)
    result = Attempt(setup, menus, best, rivals.baselines, bound_us, own_us)
    if result.is_forced:
        return Attempt(setup, menus, best, rivals.baselines, max(bound_us, own_us), own_us)
    return result


def _menus(setup: Setup) -> list[Menu]:
    """Collectives that differ only in when they run share a menu, so a layer is solved once."""
    known: dict[Collective, Menu] = {}
    menus = []
    for index, collective in enumerate(setup.job.collectives):
        bare = collective.model_copy(update={"name": None, "after": None, "delay": 0.0})
        if (menu := known.get(bare)) is None:
            try:
                menu = known[bare] = Menu(setup, bare)
            except InputError as error:
                raise InputError(f"collectives[{index}].{error}") from None
        menus.append(menu)
    return menus


def _job_bound_us(setup: Setup, menus: list[Menu]) -> float:
    bounds, lengths_us = setup.bounds, [menu.lower_bound_us for menu in menus]
    lit_us = bounds.dark_us if setup.job.start == "cold" else 0.0
    earliest_us = [lit_us + length_us if length_us else 0.0 for length_us in lengths_us]
    crossing = sum((menu.bound.crossing for menu in menus), bounds.nothing().crossing)
    return max(*critical_path_us(setup.job, lengths_us, earliest_us), bounds.crossing_us(crossing))
