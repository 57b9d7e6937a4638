"""Under a time limit: wider searches and the exact model, while they can bring anything."""

import time
from collections.abc import Iterator
from dataclasses import replace

from .attempt import Attempt, attempt
from .exact.backends import is_small_enough, pulp_solver, solve_exactly
from .joining import Outcome
from .scheduling.improve import improve
from .scheduling.scheduler import LARGEST_SPLIT
from .scheduling.timetable import Timetable

_EFFORTS = (4, 16)
_FRUITLESS_SEARCHES = 6
_TRIES = 400


def refinements(first: Attempt, deadline: float, first_took_s: float) -> Iterator[Attempt]:
    """Yields each attempt with a better schedule or bound."""
    job = first.setup.job
    if job.solver.backend != "scip":
        pulp_solver(job.solver.backend)
    best = first

    def is_done() -> bool:
        return time.monotonic() >= deadline or best.outcome.time_us <= _target_us(best)

    took_s = first_took_s
    for effort in _EFFORTS:
        began = time.monotonic()
        # A wider search cannot be interrupted, so it starts only with ample time to spare.
        if is_done() or began + 12 * took_s > deadline:
            break
        wider = attempt(job, first.setup.max_scratch, effort)
        took_s = time.monotonic() - began
        if wider.outcome.time_us < best.outcome.time_us * (1 - 1e-9):
            yield (best := wider)

    graph = best.outcome.table.graph
    is_exact = is_small_enough(graph)
    share = is_exact * (0.6 if graph.delays_us is None else 0.9)  # of the time, for the model
    search_until = deadline - share * (deadline - time.monotonic())
    seed = fruitless = 0
    while len(best.outcome.table.pieces) <= LARGEST_SPLIT and fruitless < (
        1 if is_exact else _FRUITLESS_SEARCHES
    ):
        if is_done() or time.monotonic() >= search_until:
            break
        seed, fruitless = seed + 1, fruitless + 1
        table = improve(best.outcome.table, _target_us(best), _TRIES, seed, search_until)
        if table.time_us < best.outcome.time_us:
            yield (best := _with_table(best, table))
            fruitless = 0

    if is_exact and not is_done():
        proof = solve_exactly(best.outcome.table, best.graph_bound_us, job.solver, deadline)
        before = best
        if proof.table and proof.table.time_us < best.outcome.time_us:
            best = _with_table(best, proof.table)
        if proof.bound_us > best.graph_bound_us:
            best = replace(best, graph_bound_us=proof.bound_us)
        if best is not before:
            yield best


def _target_us(own: Attempt) -> float:
    return own.setup.target_us(own.bound_us)


def _with_table(own: Attempt, table: Timetable) -> Attempt:
    return replace(own, outcome=Outcome(own.outcome.fragments, table))
