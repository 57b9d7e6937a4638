"""One pass of the default path over a whole job."""

import math
from dataclasses import dataclass

from ..models.collective import Collective
from ..models.errors import InputError
from ..models.job import Job
from ..models.schedule import Baselines
from .baselines import Rivals
from .bounds import Bounds, shared_ports_us
from .iteration import outcomes
from .joining import Outcome, critical_path_us, tails_us
from .menu import Menu
from .options import Setup
from .scheduling.bounds import graph_bound_us
from .scheduling.network import Network

_MOST_DESIGNED = 40  # past so many different collectives, those of about one size share designs
_LEAST_SHARED = 1 << 14  # elements, at least one for each node


@dataclass(frozen=True)
class Attempt:
    setup: Setup
    menus: list[Menu]
    outcome: Outcome
    baselines: Baselines
    any_algorithm_bound_us: float
    graph_bound_us: float

    @property
    def bound_us(self) -> float:
        """Where the job allows no other step graph, this graph's bound is the job's."""
        is_forced = all(menu.is_forced for menu in self.menus)
        return max(self.any_algorithm_bound_us, self.graph_bound_us * is_forced)


def attempt(
    job: Job, max_scratch: int | None, effort: float = 1.0, exhaustive: bool = False
) -> Attempt:
    network = Network(job.fabric)
    setup = Setup(job, network, Bounds(network), max_scratch, effort, exhaustive)
    menus = _menus(setup)
    rivals = Rivals(setup, menus)
    best = min(outcomes(setup, menus), key=lambda outcome: outcome.time_us)
    best = min([best, *rivals.quicker_than(best.time_us)], key=lambda outcome: outcome.time_us)
    bounds_us = _job_bound_us(setup, menus), graph_bound_us(best.table.graph)
    return Attempt(setup, menus, best, rivals.baselines, *bounds_us)


def _menus(setup: Setup) -> list[Menu]:
    """Collectives that differ only in when they run share a menu, so a layer is solved once."""
    numbers: dict[Collective, int] = {}
    order = [numbers.setdefault(own.timeless, len(numbers)) for own in setup.job.collectives]
    menus: list[Menu] = []
    leaders: dict[object, Menu] = {}
    for collective, band in zip(numbers, _size_bands(setup, list(numbers)), strict=True):
        try:
            menus.append(Menu(setup, collective, leaders.get(band)))
        except InputError as error:
            raise InputError(f"collectives[{order.index(len(menus))}].{error}") from None
        if menus[-1].is_free:
            leaders.setdefault(band, menus[-1])
    return [menus[number] for number in order]


def _size_bands(setup: Setup, collectives: list[Collective]) -> list[object]:
    """The same for collectives that may share their designs: the narrowest bands that are few."""
    bands: list[object] = list(range(len(collectives)))
    if (
        len(bands) <= _MOST_DESIGNED * setup.effort
        or setup.max_scratch is not None
        or setup.exhaustive
    ):
        return bands
    shapes: dict[Collective, int] = {}
    sizes = {
        index: (shapes.setdefault(own.model_copy(update={"size": 0}), len(shapes)), own.elements)
        for index, own in enumerate(collectives)
        if own.elements >= _LEAST_SHARED
    }
    for ratio in (1.2, 1.5, 2, 3, 4):
        for index, (shape, elements) in sizes.items():
            bands[index] = shape, round(math.log(elements, ratio))
        if len(set(bands)) <= _MOST_DESIGNED * setup.effort:
            break
    return bands


def _job_bound_us(setup: Setup, menus: list[Menu]) -> float:
    bounds, lengths_us = setup.bounds, [menu.lower_bound_us for menu in menus]
    lit_us = bounds.dark_us if setup.job.start == "cold" else 0.0
    earliest_us = [lit_us + length_us if length_us else 0.0 for length_us in lengths_us]
    crossing = sum((menu.bound.crossing for menu in menus), bounds.nothing().crossing)
    ends_us, after_us = (
        critical_path_us(setup.job, lengths_us, earliest_us),
        tails_us(setup.job, lengths_us),
    )
    heads_us = [end_us - length_us for end_us, length_us in zip(ends_us, lengths_us, strict=True)]
    contended_us = [
        shared_ports_us(heads_us, [menu.bound.work_us[ports] for menu in menus], after_us)
        for ports in (0, 1)
    ]
    return max(*ends_us, *contended_us, bounds.crossing_us(crossing))
