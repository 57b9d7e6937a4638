"""Search for the group elements that the slots multiply by: the circuits of a Cayley graph."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...models.base import Floats, Ints
from ...models.symmetry import Symmetry
from .groups import divisors
from .task import Span

_WORK = 8e6  # positions looked up in one search
_TRIES_OF_EACH = 6  # set, where there are few
_FAR = 20_000
_CLOSE_LOOK = 2_000  # positions × circuits of the sets whose ports' loads are worked out
_UNEVEN = 0.7  # routing wins back the rest, by detours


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
    """Draw sets at random in each group, then climb by changing one element at a time."""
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
    tries = min(tries, _TRIES_OF_EACH * max(climber.choices for climber in climbers))
    for climber in climbers:
        climber.draw(batch)
    for generation in range(tries // batch):
        if generation == (2 if cells < 20_000 else 0):
            climbers = [min(climbers, key=lambda climber: climber.score)]
        for climber in climbers:
            climber.mutate(batch, 1 + (generation % 4 == 3))
    return min(climbers, key=lambda climber: climber.score).found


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

    @property
    def choices(self) -> int:
        """How many different sets there are, as slots that are alike can swap their elements."""
        aim = self.aim
        alike = Counter(zip(aim.spans, aim.duplex, aim.block_us, map(len, self.pools), strict=True))
        epoch = math.prod(math.comb(kind[-1] + slots - 1, slots) for kind, slots in alike.items())
        return int(epoch ** self.shape[0])

    def draw(self, batch: int) -> None:
        generators = np.empty((batch, *self.shape), int)
        for slot, pool in enumerate(self.pools):
            generators[:, :, slot] = self.chance.choice(pool, (batch, self.shape[0]))
        # One set takes each pool's elements in turn, which is right where they nearly go round.
        turn = np.arange(generators[0].size).reshape(self.shape)
        for slot, pool in enumerate(self.pools):
            generators[0, :, slot] = pool[turn[:, slot] % len(pool)]
        # Where there are nearly as many slots as peers, equal teams on few circuits are most even.
        slots = self.shape[1]
        if 3 * slots > len(self.own) and len(set(self.aim.spans)) == len(set(self.aim.duplex)) == 1:
            for row in range(1, batch, 2):
                teams = divisors(slots)[row // 2 % len(divisors(slots))]
                generators[row] = generators[row][:, np.arange(slots) % teams]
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
        epochs = [
            epoch for epoch, length in enumerate(self.aim.early_rounds) for _ in range(length)
        ]
        early = len(epochs)
        hops = [np.full((len(peers), len(self.own)), _FAR, np.int16)]
        hops[0][:, 0] = 0
        times, rounds = np.full(len(peers), np.inf), np.zeros(len(peers), int)
        hopes, missed = np.zeros(len(peers)), np.ones(len(peers))
        for index, epoch in enumerate([*epochs, *[self.shape[0] - 1] * self.most_rounds]):
            hops.append(np.minimum(hops[-1], hops[-1].ravel()[peers[:, epoch]].min(axis=1) + 1))
            unreached = (hops[-1] == _FAR).mean(axis=1)
            if index >= early:
                took = hops[-1].sum(axis=1) / self.rates.sum() + (index + 1) * self.aim.latency_us
                better = (took < times) & (unreached == 0)
                times[better], rounds[better] = took[better], index + 1 - early
                hopes[better] = self.aim.latency_us * np.sqrt(missed[better])
                if np.array_equal(hops[-1], hops[-2]):
                    break
            missed = unreached
        # Uneven ports only add to that, so just the leading sets need a closer look.
        order = np.argsort(times + hopes, kind="stable")
        looks = max(2, _CLOSE_LOOK // peers[0].size)
        leading = order[:looks][(times + hopes)[order[:looks]] < min(self.score * 1.0001, np.inf)]
        closer = np.full(len(peers), np.inf)
        if len(leading):
            epochs += [self.shape[0] - 1] * rounds[leading].max()
            own = peers[leading] % len(self.own)
            closer[leading] = times[leading] + self._unevenness(
                own, [h[leading] for h in hops], epochs
            )
        return closer, rounds, hopes

    def _unevenness(self, peers: Ints, hops: list[Ints], epochs: list[int]) -> Floats:
        """What the busiest ports add, with each block spread over its shortest paths."""
        peers = peers + (np.arange(len(peers)) * len(self.own))[:, None, None, None]
        weights = np.tile(self.rates, (*peers.shape[:2], 1))
        onward = [
            hops[n].ravel()[peers[:, e]] + 1 == hops[n + 1][:, None] for n, e in enumerate(epochs)
        ]
        for _ in range(3):
            mass, loads = np.ones(hops[0].shape), np.zeros(weights.shape)
            for index, epoch in reversed(list(enumerate(epochs))):
                odds = onward[index] * weights[:, epoch, :, None]
                waits = (hops[index] == hops[index + 1]) * self.rates.mean()
                shares = mass / np.maximum(odds.sum(axis=1) + waits, 1e-30)
                moved = odds * shares[:, None]
                loads[:, epoch] += moved.sum(axis=2)
                arrived = np.bincount(peers[:, epoch].ravel(), moved.ravel(), mass.size)
                mass = waits * shares + arrived.reshape(mass.shape)
            times = loads / self.rates
            even = loads.sum(axis=2, keepdims=True) / self.rates.sum()
            weights = weights * np.clip((even + 1e-9) / (times + 1e-9), 0.2, 5) ** 2
        excess: Floats = _UNEVEN * (times.max(axis=2) - even[:, :, 0]).sum(axis=1)
        return excess
