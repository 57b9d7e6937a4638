"""Finite groups on positions whose Cayley graphs make good circuits, and how far those reach."""

import math
from bisect import bisect_left
from functools import cache
from itertools import accumulate

from ...models.symmetry import Digit, Symmetry

_MOST_TWISTED = 3
_SMALL = 32


@cache
def divisors(number: int) -> list[int]:
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]


@cache
def groups_of(order: int, duplex: bool) -> list[Symmetry]:
    """The likeliest first. The less a group commutes, the more places a few hops reach."""
    if duplex:  # these have many elements that are their own inverse
        twos = (order & -order).bit_length() - 1
        found = [Symmetry.of(*[2] * twos)] if order == 1 << twos else []
        for spare in range(min(twos, 2)):
            if (turns := order >> spare + 1) > 2:
                flips = Digit(radix=2, twist=turns - 1), *[Digit(radix=2)] * spare
                found.append(Symmetry(digits=(Digit(radix=turns), *flips)))
        return found
    twisted = [
        best for upper in divisors(order)[1:-1] if (best := _most_twisted(order // upper, upper))
    ]
    twisted.sort(key=lambda pair: -pair[0])
    found = [symmetry for _, symmetry in twisted[:_MOST_TWISTED]]
    if found and order > _SMALL:
        return [*found, Symmetry.of(order)]
    # Among few positions, a grid's perfectly even ports can outweigh its extra hops.
    sides = [side for side in divisors(order)[1:] if order % (side * side) == 0]
    grids = [Symmetry.of(side, order // side) for side in sides[-1:]]
    grids += [
        Symmetry.of(side, side, order // side**2) for side in sides[:1] if order % side**3 == 0
    ]
    return [*found, *grids, Symmetry.of(order)]


def _most_twisted(lower: int, upper: int) -> tuple[float, Symmetry] | None:
    def merit(twist: int) -> float:
        period = next(power for power in divisors(upper) if pow(twist, power, lower) == 1)
        return math.sqrt(period) * lower / math.gcd(twist - 1, lower) * min(period, 8)

    twists = [twist for twist in range(2, lower) if pow(twist, upper, lower) == 1]
    if not twists:
        return None
    best = max(twists, key=merit)
    return merit(best), Symmetry(digits=(Digit(radix=lower), Digit(radix=upper, twist=best)))


def product(factors: list[Symmetry]) -> Symmetry:
    """The lowest digits first."""
    return Symmetry(digits=tuple(digit for factor in factors for digit in factor.digits))


def commutes(order: int) -> bool:
    return all(digit.twist == 1 for digit in groups_of(order, False)[0].digits)


def walks(order: int, ports: int, rounds: int, epochs: int = 1) -> list[float]:
    """How many different walks of 0, 1, ... hops there are, with new circuits in each epoch."""
    one = [
        float(
            math.comb(ports + hops - 1, hops)
            if commutes(order)
            else min(ports ** min(hops, 30), 1e9)
        )
        for hops in range(rounds + 1)
    ]
    counts = [1.0]
    for _ in range(epochs):
        longer = [0.0] * min(len(counts) + rounds, max(rounds + 1, 24))
        for first, ways in enumerate(counts):
            for more, own in enumerate(one[: len(longer) - first]):
                longer[first + more] += ways * own
        counts = longer
    return counts


def mean_hops(order: int, counts: list[float]) -> float | None:
    """What a good choice of circuits can expect, or None if it would miss some position.

    A blend of walks that never meet and walks that end at random; small groups get near the former.
    """
    luck, total, hops = 0.0 if order <= 20 else min(0.6, math.log(order / 20) / 4), 0.0, 0.0
    for count in counts:
        total += count
        missed = (1 - luck) * max(0.0, order - total) + luck * order * math.exp(-total / order)
        if total >= order and missed < 2.5:
            return hops / order
        hops += min(missed, order - 1)
    return None


@cache
def static_reach(order: int, ports: int) -> tuple[int, float]:
    """The rounds and the mean hops to be expected of circuits that never change."""
    if ports == 1:
        return order - 1, (order - 1) / 2
    rounds = 1
    while (hops := mean_hops(order, walks(order, ports, rounds))) is None:
        rounds += 1 + rounds // 16
    return rounds, hops


def fewest_rounds(order: int, ports: int) -> int:
    """Those of circuits that never change, if no two walks were to meet."""
    reached = list(accumulate(walks(order, ports, static_reach(order, ports)[0])))
    return bisect_left(reached, order)
