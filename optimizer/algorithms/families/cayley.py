"""Cayley graphs found by search: kept throughout or, for alltoall, changed a few times."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from ....models.symmetry import Symmetry
from ..circuits import MOST_SLOTS, ROOTED, Topology, on_rounds, on_topology
from ..design import Candidate, Design
from ..flooding import Round
from ..generators import Aim, Found, search
from ..groups import fewest_rounds, groups_of, mean_hops, product, static_reach, walks
from ..pipelining import best_chunks
from ..task import Span, Task

_MOST_CIRCUITS = 256
_EPOCH_SHAPES = 2


def propose(task: Task) -> Iterator[Candidate]:
    task = regular(task)
    if task.listed or not task.slots or not _groups(task):
        return
    positions, ports = task.positions, len(task.slots)
    rounds, hops = static_reach(positions, ports)
    if task.kind in ROOTED:
        estimate_us = best_chunks(task, rounds)[1]
    elif task.kind == "alltoall":
        estimate_us = rounds * task.latency_us + hops * task.elements / task.rates.sum()
    else:
        hoped = (rounds + fewest_rounds(positions, ports)) / 2
        sending_us = (positions - 1) * task.block / task.rates.sum()
        estimate_us = task.passes * (hoped * task.latency_us + sending_us)
    yield Candidate("cayley", estimate_us, partial(_static, task))
    if task.kind == "alltoall":
        yield from sorted(_with_epochs(task, rounds), key=lambda c: c.estimate_us)[:_EPOCH_SHAPES]


def regular(task: Task) -> Task:
    """On the slots that look the same from every position."""
    return task.on([slot for slot in task.slots if slot.span]).bundled(MOST_SLOTS)


def static_topology(task: Task) -> Topology | None:
    task = regular(task)
    found = best_generators(task, ()) if task.slots else None
    return Topology(found.symmetry, rounds_of(task, found)[0]) if found else None


def _static(task: Task) -> Design | None:
    topology = static_topology(task)
    return on_topology("cayley", task, topology) if topology else None


def _with_epochs(task: Task, static_rounds: int) -> Iterator[Candidate]:
    positions, ports = task.positions, len(task.slots)
    for epochs in range(2, min((positions - 2) // ports, _MOST_CIRCUITS // ports) + 1):
        if epochs > 8 and epochs % (epochs // 6):
            continue
        options = []
        for length in range(1, min(static_rounds, 12) + 1):
            if hops := mean_hops(positions, walks(positions, ports, length, epochs)):
                took_us = (
                    epochs * length * task.latency_us + hops * task.elements / task.rates.sum()
                )
                options.append((took_us + (epochs - 1) * task.dark_us, length))
                if len(options) == 3:
                    break
        if options:
            took_us, length = min(options)
            name = f"cayley in {epochs} epochs"
            yield Candidate(name, took_us, partial(_changing, name, task, (length,) * (epochs - 1)))


def _changing(name: str, task: Task, early_rounds: tuple[int, ...]) -> Design | None:
    found = best_generators(task, early_rounds)
    if found is None:
        return None
    lengths = zip(rounds_of(task, found), (*early_rounds, found.rounds), strict=True)
    rounds = [circuits for circuits, length in lengths for _ in range(length)]
    return on_rounds(name, task, found.symmetry, rounds[::-1], spare=True)


def rounds_of(task: Task, found: Found) -> list[Round]:
    """One for each epoch."""
    own, symmetry = np.arange(task.positions), found.symmetry
    generators = (
        symmetry.inverse(found.generators) if task.kind == "allgather" else found.generators
    )
    peers = symmetry.times(own, generators[..., None])
    return [list(zip(task.slots, epoch, strict=True)) for epoch in peers]


def best_generators(task: Task, early_rounds: tuple[int, ...]) -> Found | None:
    block_us = task.block / task.rates
    # Only the ratio of latency to bytes bears on the choice; rounded, like tasks share a search.
    unit_us = block_us.min()
    weight = 1e3 if task.kind in ROOTED else task.latency_us / unit_us
    aim = Aim(
        block_us=tuple((block_us / unit_us).round(3).tolist()),
        latency_us=float(4.0 ** np.round(np.log(np.clip(weight, 1e-3, 1e3)) / np.log(4))),
        spans=tuple(slot.span or Span(1, 1) for slot in task.slots),
        duplex=tuple(slot.duplex for slot in task.slots),
        relays=task.kind == "alltoall",
        early_rounds=early_rounds,
        effort=task.effort,
    )
    rounds = early_rounds[0] if early_rounds else static_reach(task.positions, len(task.slots))[0]
    if (key := (task.positions, aim)) not in task.searches:
        task.searches[key] = search(aim, _groups(task), rounds)
    found: Found | None = task.searches[key]
    return found


def _groups(task: Task) -> list[Symmetry]:
    """Products with a factor between each two strides at which some slot's reach begins or ends."""
    spans = [slot.span for slot in task.slots if slot.span]
    cuts = sorted(
        {1, task.positions, *(s.stride for s in spans), *(s.stride * s.radix for s in spans)}
    )
    options = []
    for low, high in pairwise(cuts):
        slots = [slot for slot in task.slots if slot.span and slot.span.covers(low, high)]
        if high % low or not slots:
            return []
        options.append(groups_of(high // low, any(slot.duplex for slot in slots)))
    if not all(options):
        return []
    return [product([own[n % len(own)] for own in options]) for n in range(max(map(len, options)))]
