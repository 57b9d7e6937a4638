"""The search, the bounds and the exact models, against brute force on tiny jobs."""

import itertools
import random
import time

import numpy as np
import pytest
from jobs import custom, job_of, solved
from scipy.optimize import linprog

import swot

LATENCY = 20


def quickest_split(steps, order, rates, dark_us, cold):
    """An LP of its own: `order` lists each switch's steps, and times are absolute."""
    cells = [(step, switch) for switch, own in enumerate(order) for step in own]
    count = 2 * len(cells) + 1
    rows, limits = [], []

    def follows(later, earlier, gap):
        row = np.zeros(count)
        row[later] -= 1
        if earlier is not None:
            row[2 * earlier] += 1
            row[2 * earlier + 1] += 1 / rates[cells[earlier][1]]
        rows.append(row)
        limits.append(-gap - LATENCY * (earlier is not None))

    for index, (step, switch) in enumerate(cells):
        follows(count - 1, index, 0)
        for other, (before, _) in enumerate(cells):
            if before in steps[step][2]:
                follows(2 * index, other, 0)
        if index and cells[index - 1][1] == switch:
            follows(
                2 * index, index - 1, dark_us * (steps[cells[index - 1][0]][0] != steps[step][0])
            )
        else:
            follows(2 * index, None, dark_us * cold)
    carried = np.zeros((len(steps), count))
    for index, (step, _) in enumerate(cells):
        carried[step, 2 * index + 1] = 1
    result = linprog(np.eye(count)[-1], rows, limits, carried, [step[1] for step in steps])
    return result.fun if result.success else np.inf


def brute_force(steps, rates, dark_us, cold=False, any_order=False):
    arrange = itertools.permutations if any_order else itertools.combinations
    orders = [own for n in range(len(steps) + 1) for own in arrange(range(len(steps)), n)]
    return min(
        quickest_split(steps, order, rates, dark_us, cold)
        for order in itertools.product(orders, repeat=len(rates))
        if len(set().union(*order)) == len(steps)
    )


def tiny(seed, count, chain):
    chance = random.Random(seed)
    steps = [
        (chance.randint(1, 3), chance.randint(1, 300) * 100_000, [n - 1] if chain and n else [])
        for n in range(count)
    ]
    gbps, dark_us = [400, chance.choice([400, 100])], chance.choice([30, 200, 600])
    start = chance.choice(["preset", "preset", "cold"])
    best_us = brute_force(steps, [125 * own for own in gbps], dark_us, start == "cold", not chain)
    fabric = {
        "switches": [{"bandwidth": f"{own} Gbps"} for own in gbps],
        "reconfiguration": f"{dark_us} us",
        "start": start,
    }
    return custom(*steps), fabric, best_us


@pytest.mark.parametrize("seed", range(10))
def test_chains_against_brute_force(seed):
    collective, fabric, best_us = tiny(seed, 4, chain=True)
    quick = solved(collective, **fabric)
    assert quick.lower_bound_us <= best_us * (1 + 1e-6)
    assert quick.completion_time_us == pytest.approx(best_us, rel=0.005)
    exact = solved(collective, solver={"time_limit": "30 s"}, **fabric)
    assert exact.status == "optimal"
    assert exact.lower_bound_us <= best_us * (1 + 1e-6) <= exact.completion_time_us * (1 + 2e-6)


@pytest.mark.parametrize("seed", range(5))
def test_independent_steps_against_brute_force(seed):
    collective, fabric, best_us = tiny(seed, 3, chain=False)
    quick = solved(collective, **fabric)
    assert quick.lower_bound_us <= best_us * (1 + 1e-6)
    assert quick.completion_time_us <= best_us * 1.1
    exact = solved(collective, solver={"time_limit": "30 s"}, **fabric)
    assert exact.status == "optimal"
    assert exact.completion_time_us == pytest.approx(best_us, rel=2e-4)


def test_no_proof_is_claimed_where_interrupting_a_step_would_win():
    """The long step could fill the waits of the chain, but only in two pieces on the one switch."""
    long = custom((1, "10 MB"))
    first, second = (custom((1, 1)) | {"delay": "100 us", "after": after} for after in ([], [1]))
    wait = {"kind": "compute", "delay": "100 us"}
    schedule = solved(
        long, first, second, wait, switches=1, latency="0 us", solver={"time_limit": "30 s"}
    )
    assert schedule.lower_bound_us < 301 < schedule.completion_time_us


def test_circuits_that_fit_together_share_a_setting_and_send_at_once():
    left, right = [1, 0, None, None], [None, None, 3, 2]
    schedule = solved(custom((left, "5 MB", []), (right, "5 MB", [])), nodes=4, switches=1)
    assert (schedule.completion_time_us, schedule.status) == (120, "optimal")


def test_the_exact_model_changes_early_where_the_next_two_circuits_fit_together():
    first, second, third = [1, None, None, None], [None, None, 3, None], [2, None, None, None]
    later = custom((second, 50_000), (third, 50_000)) | {"delay": "200 us"}
    schedule = solved(
        custom((first, 50_000)), later, nodes=4, switches=1, solver={"time_limit": "30 s"}
    )
    assert schedule.completion_time_us == pytest.approx(200 + 3 * 21)


def test_independent_steps_are_wrapped_round_the_switches():
    schedule = solved(custom(*((shift, "100 MB", []) for shift in (1, 2, 3))))
    assert schedule.completion_time_us == pytest.approx((6000 + 4 * 20 + 2 * 200) / 2, rel=1e-4)


@pytest.mark.filterwarnings("ignore:PULP_CBC_CMD is deprecated")
def test_cbc_proves_the_same_optimum():
    collective = {"kind": "allreduce", "algorithm": "halving_doubling", "size": "32 MB"}
    schedule = solved(collective, solver={"time_limit": "60 s", "backend": "cbc"})
    assert (schedule.status, round(schedule.completion_time_us, 2)) == ("optimal", 1140)


def test_a_missing_solver_is_named():
    with pytest.raises(swot.InputError, match=r"solver\.backend: cplex is not installed"):
        solved(custom((1, 100)), solver={"time_limit": "1 s", "backend": "cplex"})


def test_a_time_limit_ends_the_search_and_reports_progress():
    job = job_of(
        {"kind": "allreduce", "algorithm": "halving_doubling", "size": "128 MB"},
        nodes=256,
        switches=8,
        solver={"time_limit": "1 s", "gap": 0},
    )
    seen, began = [], time.monotonic()
    schedule = swot.solve(job, on_progress=seen.append)
    assert time.monotonic() - began < 60  # a proof would take hours
    assert schedule.status == "feasible"
    times = [own.completion_time_us for own in seen]
    assert times == sorted(times, reverse=True) and seen[-1] == schedule
