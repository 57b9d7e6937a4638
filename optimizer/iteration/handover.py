"""An estimate of how one collective's schedule fits onto the links as the last ones left them."""

from functools import cache
from typing import NamedTuple

from ..options import Option
from ..scheduling.network import Network

UNSET, DARK = -1, -2


class LinkState(NamedTuple):
    held: int
    free_us: float  # relative to the state's own time; at the earliest, one change before it
    restore: int  # the circuit that a repeating job must end on, if changing to it takes time


State = tuple[LinkState, ...]


class Use(NamedTuple):
    """What an option does with one link."""

    start_us: float
    link: int
    first: int
    last: int
    end_us: float
    changes: bool


class Handover(NamedTuple):
    length_us: float  # from when the collective is ready
    state: int  # its time is when the collective ends
    links: dict[int, int]


class Handovers:
    """States are numbered and moves remembered, so a repeated layer costs a look-up."""

    def __init__(self, network: Network, is_cold: bool, repeats: bool) -> None:
        self.network, self.repeats = network, repeats
        self.longest_dark_us = max(link.dark_us for link in network.links)
        self.states: list[State] = []
        self._numbers: dict[State, int] = {}
        alike: dict[object, list[int]] = {}
        self._alike = [alike.setdefault(link.kind, []) for link in network.links]
        for index, own in enumerate(self._alike):
            own.append(index)
        self.first = self._number(
            (LinkState(DARK if is_cold else UNSET, 0.0, UNSET),) * len(network.links)
        )
        self.move, self.closing_us = cache(self._move), cache(self._closing_us)
        self._uses = cache(self._uses_of)

    def _number(self, state: State) -> int:
        if state not in self._numbers:
            self._numbers[state] = len(self.states)
            self.states.append(state)
        return self._numbers[state]

    def _uses_of(self, option: Option) -> list[Use]:
        table, uses = option.table, []
        for link, settings in enumerate(table.settings):
            if settings:
                first, last = settings[0], settings[-1]
                start_us = min(table.starts_us[piece] for piece in first.pieces)
                end_us = max(table.ends_us[piece] for piece in last.pieces)
                uses.append(
                    Use(start_us, link, first.circuit, last.circuit, end_us, first is not last)
                )
        return sorted(uses)

    def _fit(
        self, use: Use, link: int, own: LinkState, ready_us: float
    ) -> tuple[float, int, float, int]:
        """How late the link makes the option, how ill it suits, its last use, and its setting."""
        network = self.network
        if own.held == UNSET:
            return 0.0, 2, 0.0, use.first
        is_local = network.links[link].local
        grown = (
            None
            if own.held == DARK
            else use.first
            if is_local
            else network.union(own.held, use.first)
        )
        if grown is None:
            lit_us, suits, grown = own.free_us + network.links[link].dark_us, 3, use.first
        else:
            lit_us = own.free_us if network.share_a_port(own.held, use.first) else ready_us
            suits = int(grown != own.held)
        return max(0.0, lit_us - ready_us - use.start_us), suits, own.free_us, grown

    def _move(self, state: int, ready_us: float, option: Option, is_early: bool) -> Handover:
        """`ready_us` is relative to the state. `is_early`: too soon in the job to hide a change."""
        before, uses = self.states[state], self._uses(option)
        fits = sorted(
            (self._fit(use, link, before[link], ready_us), number, link)
            for number, use in enumerate(uses)
            for link in self._alike[use.link]
        )
        taken: dict[int, tuple[Use, int, int]] = {}
        links: dict[int, int] = {}
        late_us = 0.0
        for (own_us, suits, _, setting), number, link in fits:
            if link not in taken and uses[number].link not in links:
                taken[link], links[uses[number].link] = (uses[number], suits, setting), link
                late_us = max(late_us, own_us)
        length_us = late_us + option.time_us
        after = []
        for link, (held, free_us, restore) in enumerate(before):
            free_us -= ready_us + length_us
            if link in taken:
                use, suits, setting = taken[link]
                if held == UNSET and self.repeats and is_early:
                    restore = use.first
                held = use.last if use.changes else setting
                free_us = max(free_us if suits == 1 else -length_us, use.end_us - option.time_us)
            free_us = (
                0.0 if held == UNSET else max(round(free_us, 3), -self.network.links[link].dark_us)
            )
            after.append(LinkState(held, free_us, restore))
        return Handover(length_us, self._number(tuple(after)), links)

    def _closing_us(self, state: int) -> float:
        """How long after the state's time the last switch is back on its first circuit."""
        due = [
            own.free_us + link.dark_us
            for own, link in zip(self.states[state], self.network.links, strict=True)
            if own.restore != UNSET
            and not link.local
            and self.network.union(own.held, own.restore) is None
        ]
        return max(due, default=0.0)
