"""Options that are no good for a collective alone, but spare its neighbours a change of circuit.

Collectives on the same groups form a circle. For each share of the switches, a circle has one
topology, made for its heaviest collective, on which the others run too.
"""

import math
from collections import Counter

from ..algorithms.circuits import Topology, on_topology, topology_of
from ..algorithms.design import Design
from ..algorithms.task import Slot, Task
from ..menu import Menu
from ..options import Option, Setup
from ..tasks import Team

_OWN_OPTIONS = 3
_TOO_SLOW = 1.25  # for its share; past that, a collective also gets circuits of its own


class Variants:
    def __init__(self, setup: Setup, menus: list[Menu]) -> None:
        self.repeats = Counter(menus)
        circles: dict[object, list[Menu]] = {}
        for menu in self.repeats:
            if menu.is_free:
                circles.setdefault(menu.collective.groups, []).append(menu)
        self.circles = list(circles.values())
        busy = [menu for menu in self.repeats if menu.options[0].fragment.steps]
        are_rivals = len({menu.collective.groups for menu in busy}) > 1 or not all(
            m.is_free for m in busy
        )
        self.steady: dict[Menu, dict[int, Option]] = {menu: {} for menu in self.repeats}
        self._unshared: dict[Menu, list[Option]] = {menu: [] for menu in self.repeats}
        self.shares: list[list[int]] = []
        for circle in self.circles:
            switches = max(sum(not s.local for s in team.task.slots) for team in circle[0].teams)
            self.shares.append(_shares(switches) if are_rivals else [switches])
            for share in self.shares[-1]:
                self._add(circle, share, switches)

    def of(self, menu: Menu) -> list[Option]:
        steady = self.steady[menu].values()
        return list(dict.fromkeys([*menu.options[:_OWN_OPTIONS], *steady, *self._unshared[menu]]))

    def _add(self, circle: list[Menu], share: int, switches: int) -> None:
        topologies: dict[bytes, Topology] = {}
        for menu in sorted(circle, key=lambda menu: -menu.options[0].time_us * self.repeats[menu]):
            is_leader = not topologies
            if option := _on_topologies(menu, share, switches, topologies):
                self.steady[menu][share] = option
                # Such as a pipeline's way back, which goes nearly all round its ring.
                is_slow = option.time_us * share > _TOO_SLOW * menu.options[0].time_us * switches
                if is_slow and not is_leader:
                    self._unshared[menu] += filter(
                        None, [_on_topologies(menu, share, switches, {})]
                    )


def _on_topologies(
    menu: Menu, share: int, switches: int, topologies: dict[bytes, Topology]
) -> Option | None:
    """Where a team's nodes have no topology yet, adds one that suits this collective."""
    designs = []
    for team in menu.teams:
        task, key = _on_share(team.task, share, switches), team.nodes.tobytes()
        shared = topologies.get(key)
        design = shared and on_topology("shared circuits", task, shared)
        if design := design or _steady_design(menu, team, task, share == switches):
            designs.append(design)
            if topology := topology_of(design):
                topologies.setdefault(key, topology)
    return menu.maker.within_cap(menu.teams, designs) if len(designs) == len(menu.teams) else None


def _steady_design(menu: Menu, team: Team, task: Task, has_all_switches: bool) -> Design | None:
    known = menu.options if has_all_switches and len(menu.teams) == 1 else []
    options = [option for option in known if _is_steady(option.designs[0])]
    if task.slots and not options:
        options = menu.designed(team, task, _is_steady)
    return options[0].designs[0] if options else None


def _shares(switches: int) -> list[int]:
    fractions = (1, 3 / 4, 1 / 2, 1 / 4)
    shares = {math.ceil(switches * part) for part in fractions} | {switches - 1, 2, 1, 0}
    return sorted((share for share in shares if 0 <= share <= switches), reverse=True)


def _on_share(task: Task, share: int, switches: int) -> Task:
    """Servers' links, and that share of each kind of switch."""
    kinds: dict[object, list[Slot]] = {}
    for slot in task.slots:
        kinds.setdefault((slot.part.tobytes(), slot.local), []).append(slot)
    kept = [
        slot
        for slots in kinds.values()
        for slot in (slots if slots[0].local else slots[: math.ceil(len(slots) * share / switches)])
    ]
    return task.on(kept).steady()


def _is_steady(design: Design) -> bool:
    return topology_of(design, switches_only=True) is not None
