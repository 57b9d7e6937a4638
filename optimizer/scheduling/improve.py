"""Local search over which links carry which steps, each change judged by its best split."""

import random
import time
from collections import defaultdict
from collections.abc import Callable

from .graph import Piece
from .splitting import best_split
from .timetable import Timetable, timetable


def improve(
    table: Timetable,
    target_us: float,
    tries: int,
    seed: int = 0,
    deadline: float = float("inf"),
) -> Timetable:
    """Stops after `tries` changes in a row bring nothing, at the target, or at the deadline."""
    chance, best = random.Random(seed), table
    seen = {_shape(table.pieces)}
    failures = total = 0
    while failures < tries and total < 3 * tries and best.time_us > target_us:
        if time.monotonic() > deadline:
            break
        failures, total = failures + 1, total + 1
        pieces = chance.choice(_MOVES)(table, chance)
        if pieces is None or _shape(pieces) in seen:
            continue
        seen.add(_shape(pieces))
        tried = best_split(timetable(table.graph, pieces))
        if tried.time_us <= table.time_us * (1 + 1e-6):  # level ground is worth crossing
            table = tried
        if tried.time_us < best.time_us * (1 - 1e-6):
            best, failures = tried, 0
    return best


def _shape(pieces: list[Piece]) -> int:
    return hash(tuple(sorted(((p.link, p.step) for p in pieces), key=lambda pair: pair[0])))


def _other_link(table: Timetable, step: int, chance: random.Random) -> int | None:
    taken = {piece.link for piece in table.pieces if piece.step == step}
    carriers = table.graph.network.carriers(table.graph.steps[step].circuit)
    free = [link for link in carriers if link not in taken]
    return chance.choice(free) if free else None


def _add(table: Timetable, chance: random.Random) -> list[Piece] | None:
    """Let one more link carry part of a step."""
    pieces, index = list(table.pieces), chance.randrange(len(table.pieces))
    piece = pieces[index]
    element = table.graph.steps[piece.step].element
    if piece.size == element or (link := _other_link(table, piece.step, chance)) is None:
        return None
    half = piece.size // element // 2 * element
    pieces[index] = piece._replace(size=piece.size - half)
    return _insert(table, pieces, index, Piece(piece.step, link, half), chance)


def _move(table: Timetable, chance: random.Random) -> list[Piece] | None:
    """Put a piece on another link."""
    pieces, index = list(table.pieces), chance.randrange(len(table.pieces))
    piece = pieces.pop(index)
    if (link := _other_link(table, piece.step, chance)) is None:
        return None
    return _insert(table, pieces, index, Piece(piece.step, link, piece.size), chance)


def _insert(
    table: Timetable, pieces: list[Piece], near: int, piece: Piece, chance: random.Random
) -> list[Piece]:
    """Anywhere after the steps that the piece waits for, and before those that wait for it."""
    steps, first, last = table.graph.steps, near, near
    awaited = {before for before, _ in steps[piece.step].waits}
    while first and pieces[first - 1].step not in awaited:
        first -= 1
    while last < len(pieces) and all(b != piece.step for b, _ in steps[pieces[last].step].waits):
        last += 1
    pieces.insert(chance.choice([first, last, chance.randint(first, last)]), piece)
    return pieces


def _drop(table: Timetable, chance: random.Random) -> list[Piece] | None:
    """Give a piece's bytes to another piece of its step."""
    pieces = list(table.pieces)
    dropped = pieces.pop(chance.randrange(len(pieces)))
    for index, piece in enumerate(pieces):
        if piece.step == dropped.step:
            pieces[index] = piece._replace(size=piece.size + dropped.size)
            return pieces
    return None


def _exchange(table: Timetable, chance: random.Random) -> list[Piece] | None:
    """Let two links of one wiring swap all that they carry in a stretch of the schedule."""
    pieces, links = list(table.pieces), table.graph.network.links
    first = chance.randrange(len(pieces))
    by_wiring = defaultdict(list)
    for index, link in enumerate(links):
        by_wiring[link.wiring].append(index)
    one = pieces[first].link
    other = chance.choice(by_wiring[links[one].wiring])
    while first and pieces[first - 1].step == pieces[first].step:
        first -= 1
    last = chance.choice([len(pieces), chance.randint(first + 1, len(pieces))])
    while last < len(pieces) and pieces[last].step == pieces[last - 1].step:
        last += 1
    swap = {one: other, other: one}
    pieces[first:last] = [p._replace(link=swap.get(p.link, p.link)) for p in pieces[first:last]]
    return pieces


_MOVES: tuple[Callable[[Timetable, random.Random], list[Piece] | None], ...] = (
    _add,
    _move,
    _drop,
    _exchange,
)
