"""Factor the positions into digits, and deal with one digit after another.

Each stage has circuits of its own on the slots that reach along its digit, so this is also how a
collective goes through servers, rails and spines in turn.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ....models.symmetry import Symmetry
from ..circuits import ROOTED, on_rounds
from ..design import Candidate, Design, in_chunks
from ..flooding import Round
from ..groups import divisors, groups_of, product, static_reach
from ..task import Slot, Task
from .cayley import best_generators, regular
from .dissemination import distances_of

_MOST_WAVES = 64
_SHAPES = 4


class Stage(NamedTuple):
    stride: int
    radix: int
    slots: tuple[Slot, ...]
    changes: bool  # circuits every round, or the same ones throughout
    rounds: int
    time_us: float


def propose(task: Task) -> Iterator[Candidate]:
    task = regular(task)
    if task.listed or task.kind in ROOTED or not task.slots:
        return
    # From the top digit down, as an allgather's data grows towards the nearest links.
    best: dict[int, list[tuple[float, list[Stage]]]] = {task.positions: [(0.0, [])]}
    for high in reversed(divisors(task.positions)[1:]):
        ways = _leading(best.get(high, []))
        for low in divisors(high)[:-1] if ways else ():
            for stage in _stages(task, low, high):
                for took_us, stages in ways:
                    shared = [
                        s.dark_us for s in stage.slots if any(s in own.slots for own in stages)
                    ]
                    total_us = took_us + stage.time_us + max(shared, default=0.0)
                    if stages or low > 1 or (stage.changes and task.kind == "alltoall"):
                        best.setdefault(low, []).append((total_us, [*stages, stage]))
    for took_us, stages in _leading(best.get(1, [])):
        name = "stages " + "x".join(str(stage.radix) for stage in stages)
        yield Candidate(name, task.passes * took_us, partial(_build, name, task, stages, 1))
        chunks, overlapped_us = _overlap(task, stages)
        if chunks > 1:
            build = partial(_build, name, task, stages, chunks)
            yield Candidate(f"{name} in {chunks} chunks", overlapped_us, build)


def _leading(ways: list[tuple[float, list[Stage]]]) -> list[tuple[float, list[Stage]]]:
    """The quickest few, counting the same stages in another order as one."""
    leading: dict[object, tuple[float, list[Stage]]] = {}
    for way in sorted(ways, key=lambda way: way[0]):
        leading.setdefault(
            tuple(sorted((own.radix, own.changes, len(own.slots)) for own in way[1])), way
        )
        if len(leading) == _SHAPES:
            break
    return list(leading.values())


def _stages(task: Task, low: int, high: int) -> Iterator[Stage]:
    radix = high // low
    reaching = [slot for slot in task.slots if slot.span and slot.span.covers(low, high)]
    relays = task.kind == "alltoall"
    share = task.elements / radix if relays else task.elements / high
    for local in (True, False):
        slots = tuple(slot for slot in reaching if slot.local == local)
        own, duplex = task.on(list(slots)), any(slot.duplex for slot in slots)
        if not slots or not groups_of(radix, duplex):
            continue
        share_us = share / own.rates.sum()
        if len(slots) > duplex or radix == 2:
            rounds, hops = static_reach(radix, max(1, len(slots) - duplex))
            took_us = rounds * own.latency_us + (hops * radix if relays else radix - 1) * share_us
            if rounds == 1:
                took_us = own.latency_us + share_us * len(slots) / max(1, len(slots) // (radix - 1))
            yield Stage(low, radix, slots, False, rounds, took_us)
        if radix - 1 > len(slots) and not (duplex and (radix & (radix - 1) or not relays)):
            rounds, shares = len(distances_of(radix, len(slots))), radix - 1
            if relays:
                rounds = -(-(radix - 1) // len(slots))
                shares = rounds * len(slots)
            if rounds <= _MOST_WAVES:
                took_us = rounds * (own.latency_us + own.dark_us) - own.dark_us + shares * share_us
                yield Stage(low, radix, slots, True, rounds, took_us)


def _overlap(task: Task, stages: list[Stage]) -> tuple[int, float]:
    """How many chunks keep servers' links and switches busy together, and the time then."""
    sides = [
        [stage for stage in stages if stage.slots[0].local == local] for local in (True, False)
    ]
    if not all(sides):
        return 1, np.inf
    costs = []
    for side in sides:
        fixed_us = sum(stage.rounds * stage.slots[0].latency_us for stage in side)
        changes = sum((s.rounds if s.changes else 1) * s.slots[0].dark_us for s in side)
        sending_us = (
            sum(s.time_us - s.changes * (s.rounds - 1) * s.slots[0].dark_us for s in side)
            - fixed_us
        )
        costs.append((fixed_us + changes * (len(side) > 1 or side[0].changes), sending_us))

    def time_us(chunks: int) -> float:
        each = [fixed_us + sending_us / chunks for fixed_us, sending_us in costs]
        return task.passes * (sum(each) + (chunks - 1) * max(each))

    chunks = min(range(1, 9), key=time_us)
    return chunks, time_us(chunks)


def _build(name: str, task: Task, stages: list[Stage], chunks: int) -> Design | None:
    factors: list[Symmetry] = []
    elements: list[tuple[tuple[Slot, ...], list[int]]] = []
    for stage in stages:
        found = _generators(task, stage)
        if found is None:
            return None
        factors.insert(0, found[0])
        elements += [(stage.slots, [stage.stride * one for one in own]) for own in found[1]]
    symmetry, own = product(factors), np.arange(task.positions)
    peers = {one: symmetry.times(own, one) for _, round_ in elements for one in round_}
    rounds: list[Round] = [
        [(slot, peers[one]) for slot, one in zip(slots, round_, strict=True)]
        for slots, round_ in elements
    ]
    whole = on_rounds(name, task, symmetry, rounds)
    return in_chunks(whole, chunks, overlapped=True) if whole and chunks > 1 else whole


def _generators(task: Task, stage: Stage) -> tuple[Symmetry, list[list[int]]] | None:
    """The stage's group, and for each round the element of each slot."""
    radix, ports = stage.radix, len(stage.slots)
    if not stage.changes:
        whole = np.zeros(radix, int)
        alone = replace(
            task,
            positions=radix,
            elements=max(1, task.elements // (1 if task.kind == "alltoall" else stage.stride)),
            slots=tuple(replace(slot, part=whole) for slot in stage.slots),
        )
        if (found := best_generators(alone, ())) is None:
            return None
        return found.symmetry, [found.generators[0].tolist()] * found.rounds
    if task.kind != "alltoall":
        return Symmetry.of(radix), distances_of(radix, ports)
    duplex = any(slot.duplex for slot in stage.slots)
    waves = np.array_split(np.arange(1, radix), range(ports, radix - 1, ports))
    symmetry = groups_of(radix, True)[0] if duplex else Symmetry.of(radix)
    return symmetry, [np.resize(wave, ports).tolist() for wave in waves]
