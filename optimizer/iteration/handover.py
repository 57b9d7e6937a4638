"""An estimate of how one collective's schedule fits onto the links as the last ones left them."""

from functools import cache
from typing import NamedTuple

from ..options import Option
from ..scheduling.network import Network

UNSET, DARK = -1, -2
_ANY = -1  # of the uses, as a link that changes can serve any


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


class Keep(NamedTuple):
    use: int
    setting: int  # the link's, grown to hold the use's first circuit
    waits: bool  # for the link's last piece, as they share a port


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
        kinds: dict[object, int] = {}
        self._kinds = [kinds.setdefault(link.kind, len(kinds)) for link in network.links]
        self.first = self._number(
            (LinkState(DARK if is_cold else UNSET, 0.0, UNSET),) * len(network.links)
        )
        self.move, self.closing_us = cache(self._move), cache(self._closing_us)
        self._uses, self._keeps = cache(self._uses_of), cache(self._keeps_of)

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

    def _keeps_of(self, option: Option, kind: int, held: int) -> list[Keep]:
        """The uses that a link of this kind can serve without a change."""
        network, keeps = self.network, []
        for number, use in enumerate(self._uses(option) if held >= 0 else ()):
            if self._kinds[use.link] == kind:
                is_local = network.links[use.link].local
                setting = use.first if is_local else network.union(held, use.first)
                if setting is not None:
                    keeps.append(Keep(number, setting, network.share_a_port(held, use.first)))
        return keeps

    def _match(
        self, before: State, ready_us: float, option: Option
    ) -> tuple[float, dict[int, tuple[Use, int]]]:
        """How late the links make the option, and the use and the setting of each that it takes.

        Links go in the order of how late they would make it, and then of how well they suit.
        """
        uses, links = self._uses(option), self.network.links
        offers: list[tuple[float, int, float, int, int, int]] = []
        for link, (held, free_us, _) in enumerate(before):
            for number, setting, waits in self._keeps(option, self._kinds[link], held):
                late_us = max(0.0, free_us - ready_us - uses[number].start_us) if waits else 0.0
                offers.append((late_us, setting != held, free_us, number, link, setting))
        keepable = {offer[3] for offer in offers}
        for link, (held, free_us, _) in enumerate(before):
            late_us = 0.0 if held == UNSET else max(0.0, free_us + links[link].dark_us - ready_us)
            offers.append((late_us, 2 if held == UNSET else 3, free_us, _ANY, link, held))
        left = {n: uses[n] for n in sorted(range(len(uses)), key=keepable.__contains__)}
        taken: dict[int, tuple[Use, int]] = {}
        latest_us = 0.0
        for late_us, _, _, number, link, setting in sorted(offers):
            if link in taken:
                continue
            if number == _ANY:
                kind = self._kinds[link]
                number = next((n for n in left if self._kinds[left[n].link] == kind), _ANY)
                if number != _ANY:
                    late_us, setting = late_us - left[number].start_us, left[number].first
            if use := left.pop(number, None):
                taken[link], latest_us = (use, setting), max(latest_us, late_us)
                if not left:
                    break
        return latest_us, taken

    def _move(self, state: int, ready_us: float, option: Option, is_early: bool) -> Handover:
        """`ready_us` is relative to the state. `is_early`: too soon in the job to hide a change."""
        before = self.states[state]
        late_us, taken = self._match(before, ready_us, option)
        length_us = late_us + option.time_us
        after = []
        for link, (held, free_us, restore) in enumerate(before):
            free_us -= ready_us + length_us
            if link in taken:
                use, setting = taken[link]
                is_shared = setting not in (held, use.first)  # others may still be sending on it
                if held == UNSET and self.repeats and is_early:
                    restore = use.first
                held = use.last if use.changes else setting
                free_us = max(free_us if is_shared else -length_us, use.end_us - option.time_us)
            free_us = (
                0.0 if held == UNSET else max(round(free_us, 3), -self.network.links[link].dark_us)
            )
            after.append(LinkState(held, free_us, restore))
        links = {use.link: link for link, (use, _) in taken.items()}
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
