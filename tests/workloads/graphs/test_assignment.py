import numpy as np
import pytest

pytest.importorskip("mtkahypar")
from scipy.optimize import linear_sum_assignment

from swot.workloads.graphs.assignment import assign, even_shares


@pytest.mark.parametrize("seed", range(10))
def test_fills_the_room_exactly_and_nears_the_optimum(seed):
    rng = np.random.default_rng(seed)
    parts = int(rng.integers(2, 12))
    scores, room = rng.random((150, parts)) + rng.random(parts), even_shares(150, parts)
    chosen = assign(scores, room)
    assert np.bincount(chosen, minlength=parts).tolist() == room.tolist()
    slots = np.repeat(scores, room, axis=1)
    best = slots[linear_sum_assignment(slots, maximize=True)].sum()
    assert scores[np.arange(150), chosen].sum() > 0.98 * best


def test_ties_and_parts_without_room():
    room = np.array([0, 7, 0, 2, 1])
    assert np.bincount(assign(np.zeros((10, 5)), room)).tolist() == room.tolist()


def test_sizes():
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 5, 200).astype(float)
    room = np.full(4, sizes.sum() / 4 + 5)
    chosen = assign(rng.random((200, 4)) + np.arange(4), room, sizes)
    assert (np.bincount(chosen, sizes) <= room).all()
