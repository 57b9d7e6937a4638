"""Broadcast and reduce on any circuits: chunks flow from the root, the rarest first."""

import math

import numpy as np

from ...models.base import Floats, Ints
from ...models.flows import NO_HOP
from ..arrays import inverted
from .design import Design, Hop, design
from .flooding import Round, forever
from .task import Task
from .textbook import rooted

_MOST_CELLS = 1 << 20
_MOST_AT_ONCE = 16


def _loads(rates: Floats) -> Ints:
    """How many chunks each port takes in a round."""
    return np.asarray(np.minimum(rates / rates.min() + 1e-9, _MOST_AT_ONCE), int)


def best_chunks(task: Task, depth: int) -> tuple[int, float]:
    """How many chunks suit circuits of this depth, and the time to be expected."""
    ports, rate = int(_loads(task.rates).sum()), task.rates.min()
    waves = math.sqrt(max(depth - 1, 1) * task.elements / ports / rate / task.latency_us)
    waves = max(1, min(round(waves), 128, _MOST_CELLS // (ports * task.positions)))
    options = [(1, depth), (min(waves * ports, task.elements), waves + depth - (ports == 1))]
    times = [(c, rounds * (task.latency_us + task.elements / c / rate)) for c, rounds in options]
    return min(times, key=lambda option: option[1])


def pipeline(name: str, task: Task, rounds: list[Round], chunks: int) -> Design | None:
    """The last round is repeated for as long as it takes. A reduce runs it all backwards."""
    positions, backwards = task.positions, task.kind == "reduce"
    own = np.arange(positions)
    has = np.zeros((positions + 1, chunks), bool)  # a last row for no sender
    has[task.root] = True
    holders, copied_at = np.ones(chunks, int), np.full((chunks, positions), NO_HOP)
    hops: list[Hop] = []
    for index, current in enumerate(forever(rounds)):
        if holders.min() == positions:
            break
        before, held = has.copy(), holders.sum()
        loads = _loads(np.array([slot.bytes_per_us for slot, _ in current]))
        for (slot, peers), load in zip(current, loads, strict=True):
            offered, so_far = before[peers if backwards else inverted(peers)], holders.sum()
            for _ in range(load):
                rarest = np.argsort(holders, kind="stable")
                rarest = rarest[holders[rarest] < positions]
                offers = (offered & ~has[:-1])[:, rarest]
                if not offers.any():
                    break
                pick = offers.argmax(axis=1)
                receiver = own[offers[own, pick]]
                chunk = rarest[pick[receiver]]
                has[receiver, chunk], copied_at[chunk, receiver] = True, len(hops)
                holders += np.bincount(chunk, minlength=chunks)
            if holders.sum() > so_far:
                hops.append(Hop(peers, index, slot))
        if index >= len(rounds) and holders.sum() == held:
            return None
    if backwards:
        hops = [hop._replace(round=hops[-1].round - hop.round) for hop in reversed(hops)]
    return design(name, hops, rooted(task, copied_at, len(hops)))
