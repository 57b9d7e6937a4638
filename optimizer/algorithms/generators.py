"""Search for the group elements that the slots multiply by: the circuits of a Cayley graph."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...models.base import Floats, Ints
from ...models.symmetry import Symmetry
from .task import Span

_WORK = 4e6  # positions looked up in one search
_FAR = 20_000


@dataclass(frozen=True)
class Aim:
    """What the circuits are for. Times are those of one block on each slot, and of one round."""

    block_us: tuple[float, ...]
    latency_us: float
    spans: tuple[Span, ...]
    duplex: tuple[bool, ...]
    relays: bool  # alltoall pays for every hop; the others carry a block once to each position
    early_rounds: tuple[int, ...] = ()  # of each epoch but one, which takes as many as it needs
    effort: float = 1.0


class Found(NamedTuple):
    """Read backwards in time: the first epoch holds the last hops towards position 0."""

    time_us: float
    symmetry: Symmetry
    generators: Ints  # [epoch, slot]
    rounds: int  # of the last epoch


def search(aim: Aim, groups: list[Symmetry], expected_rounds: int) -> Found | None:
    """Draw sets at random in each group, then climb in the best by changing one element at a time."""
    chance = np.random.default_rng(round(aim.effort))
    climbers = [_Climber(aim, group, chance) for group in groups]
    climbers = [climber for climber in climbers if all(map(len, climber.pools))]
    if not climbers:
        return None
    cells = groups[0].order * len(aim.spans) * (expected_rounds + sum(aim.early_rounds))
    tries = int(
        aim.effort
        * np.clip(_WORK / cells, 40, 600 if len(aim.spans) > 1 or aim.early_rounds else 40)
    )
    batch = int(np.clip(tries // 14, 4, max(4, 2e6 // cells)))
    for climber in climbers:
        climber.draw(batch)
    best = min(climbers, key=lambda climber: climber.score)
    for generation in range(tries // batch):
        best.mutate(batch, 1 + (generation % 4 == 3))
    return best.found


class _Climber:
    def __init__(self, aim: Aim, symmetry: Symmetry, chance: np.random.Generator) -> None:
        self.aim, self.symmetry, self.chance = aim, symmetry, chance
        self.own = np.arange(symmetry.order)
        is_involution = symmetry.times(self.own, self.own) == 0
        self.pools = []
        for span, duplex in zip(aim.spans, aim.duplex, strict=True):
            pool = np.arange(1, span.radix) * span.stride
            self.pools.append(pool[is_involution[pool]] if duplex else pool)
        self.rates = 1 / np.array(aim.block_us, np.float32)
        self.shape = (len(aim.early_rounds) + 1, len(aim.spans))
        self.score, self.most_rounds = np.inf, symmetry.order
        self.generators = np.zeros(self.shape, int)
        self.peers = np.zeros((*self.shape, symmetry.order), np.int32)
        self.found: Found | None = None

    def draw(self, batch: int) -> None:
        generators = np.empty((batch, *self.shape), int)
        for slot, pool in enumerate(self.pools):
            generators[:, :, slot] = self.chance.choice(pool, (batch, self.shape[0]))
        # One set takes each pool's elements in turn, which is right where they nearly go round.
        turn = np.arange(generators[0].size).reshape(self.shape)
        for slot, pool in enumerate(self.pools):
            generators[0, :, slot] = pool[turn[:, slot] % len(pool)]
        self._judge(generators, self.symmetry.times(self.own, generators[..., None]))

    def mutate(self, batch: int, changes: int) -> None:
        generators = np.repeat(self.generators[None], batch, axis=0)
        peers, row = np.repeat(self.peers[None], batch, axis=0), np.arange(batch)
        for _ in range(changes):
            epoch, slot = (self.chance.integers(size, size=batch) for size in self.shape)
            picks = self.chance.integers(1 << 30, size=batch)
            new = np.array(
                [self.pools[s][p % len(self.pools[s])] for s, p in zip(slot, picks, strict=True)]
            )
            generators[row, epoch, slot] = new
            peers[row, epoch, slot] = self.symmetry.times(self.own, new[:, None])
        self._judge(generators, peers)

    def _judge(self, generators: Ints, peers: Ints) -> None:
        flat = peers + (np.arange(len(peers)) * len(self.own))[:, None, None, None]
        times, rounds, hopes = self._relayed(flat) if self.aim.relays else self._flooded(flat[:, 0])
        best = int(np.argmin(times + hopes))
        if (score := times[best] + hopes[best]) <= self.score:
            self.score, self.generators, self.peers = score, generators[best], peers[best]
            if np.isfinite(score):
                self.most_rounds = int(rounds[best]) + 2
                self.found = Found(
                    float(times[best]), self.symmetry, self.generators, int(rounds[best])
                )

    def _flooded(self, peers: Ints) -> tuple[Floats, Ints, Floats]:
        """Each set's time and rounds, and a little more the further it is from saving a round."""
        has = np.zeros((len(peers), len(self.own)), bool)
        has[:, 0] = True
        times, rounds, last = np.zeros(len(has)), np.zeros(len(has), int), np.zeros(len(has))
        for _ in range(self.most_rounds):
            offers = has.ravel()[peers] & ~has[:, None]
            new = offers.any(axis=1)
            count = new.sum(axis=1)
            if not count.any():
                break
            # A block is shared among the ports that offer it; a few corrections even them out.
            offered, weights = offers.astype(np.float32), np.tile(self.rates, (len(has), 1))
            for _ in range(3):
                shares = new / np.maximum(weights[:, None] @ offered, 1e-30)[:, 0]
                loads = (offered @ shares[:, :, None])[:, :, 0] * weights / self.rates
                weights = (
                    weights
                    * (loads.max(axis=1, keepdims=True) + 1e-20)
                    / np.maximum(loads, 1e-20 + loads.max(axis=1, keepdims=True) / 30)
                )
            times += loads.max(axis=1) + self.aim.latency_us * (count > 0)
            rounds, last, has = rounds + (count > 0), np.where(count > 0, count, last), has | new
            if has.all():
                break
        times[~has.all(axis=1)] = np.inf
        return times, rounds, self.aim.latency_us * np.sqrt(last / len(self.own))

    def _relayed(self, peers: Ints) -> tuple[Floats, Ints, Floats]:
        hops = np.full((len(peers), len(self.own)), _FAR, np.int16)
        hops[:, 0] = 0
        for epoch, length in enumerate(self.aim.early_rounds):
            for _ in range(length):
                hops = np.minimum(hops, hops.ravel()[peers[:, epoch]].min(axis=1) + 1)
        times, rounds = np.full(len(hops), np.inf), np.zeros(len(hops), int)
        hopes, missed = np.zeros(len(hops)), (hops == _FAR).mean(axis=1)
        for length in range(1, self.most_rounds + 1):
            before, hops = hops, np.minimum(hops, hops.ravel()[peers[:, -1]].min(axis=1) + 1)
            if np.array_equal(hops, before):
                break
            took = hops.sum(axis=1) / self.rates.sum() + length * self.aim.latency_us
            unreached = (hops == _FAR).mean(axis=1)
            better = (took < times) & (unreached == 0)
            times[better], rounds[better] = took[better], length
            hopes[better], missed = self.aim.latency_us * np.sqrt(missed[better]), unreached
        return times + sum(self.aim.early_rounds) * self.aim.latency_us, rounds, hopes
