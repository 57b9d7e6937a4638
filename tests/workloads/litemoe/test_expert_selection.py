import numpy as np
import pytest

from swot.workloads.litemoe.selection import Routing, select

SCORES = np.array([[0.5, 0.3, 0.2, 0.15, 0.05]])
TOP = Routing(np.array([[0, 1, 2]]), SCORES[:, :3])


def chosen(selection):
    experts, shares = selection.routing
    return experts[shares > 0].tolist()


def resident(*experts):
    return np.isin(np.arange(5), experts)


def test_skips_the_lightest_absent_expert_within_the_tolerance():
    assert chosen(select(TOP, resident(), np.array([0.19]))) == [0, 1, 2]
    assert chosen(select(TOP, resident(), np.array([0.35]))) == [0, 1]
    assert chosen(select(TOP, resident(2), np.array([0.35]))) == [0, 2]
    assert chosen(select(TOP, resident(), np.array([0.99]))) == [0]


def test_replaces_with_the_best_resident_runner_up():
    selection = select(TOP, resident(0, 1, 3, 4), np.array([0.06]), SCORES)
    assert chosen(selection) == [0, 1, 3]
    assert selection.lost == [pytest.approx(0.05)]
    assert chosen(select(TOP, resident(0, 1, 4), np.array([0.06]), SCORES)) == [0, 1, 2]


def test_an_expert_that_one_token_needs_serves_all():
    both = Routing(TOP.experts.repeat(2, 0), TOP.shares.repeat(2, 0))
    assert chosen(select(both, resident(), np.array([0.9, 0.0]))) == [0, 1, 2] * 2


@pytest.mark.parametrize("replacing", [False, True])
def test_no_token_loses_more_than_its_tolerance(replacing):
    random, changed = np.random.default_rng(1), 0
    for _ in range(200):
        scores = random.dirichlet([1] * 16, 4)
        experts = np.argsort(-scores)[:, :4]
        scores /= np.take_along_axis(scores, experts, 1).sum(1, keepdims=True)
        exact = Routing(experts, np.take_along_axis(scores, experts, 1))
        held, tolerances = random.random(16) < 0.4, random.choice([0, 0.1, 0.4], 4)
        after = select(exact, held, tolerances, scores if replacing else None).routing
        used = after.shares > 0
        assert (1 - after.shares.sum(1) <= tolerances + 1e-9).all()
        assert np.allclose(after.shares[used], np.take_along_axis(scores, after.experts, 1)[used])
        assert held[after.experts[used & (after.experts != experts)]].all()
        assert all(
            len(set(row[mask])) == mask.sum() for row, mask in zip(after.experts, used, strict=True)
        )
        changed += not np.array_equal(after.shares, exact.shares)
    assert changed > 100
