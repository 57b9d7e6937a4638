from itertools import combinations

import numpy as np
import pytest

from swot import SwotError
from swot.workloads.litemoe.peers import Belady, Lru, Peers
from swot.workloads.litemoe.store import Cost, Device, Store


def device(slots, layers=2, width=3):
    """A load takes 10 us, and a layer 15 us."""
    return Device(width, (100,) * layers, slots, bytes_per_us=10, layer_time_us=15)


def test_a_prefetch_hides_behind_the_running_layer():
    store = Store(device(4))
    store.load(0)
    store.start_layer([0])
    store.load(3)
    assert store.link_has_time()
    store.load(4)
    assert not store.link_has_time()
    store.end_layer()
    store.start_layer([3, 4])
    assert store.cost == Cost(bytes=300, loads=3, stall_us=10 + 5)


def test_the_store_refuses_what_a_device_could_not_do():
    store = Store(device(1))
    store.load(0)
    with pytest.raises(SwotError, match="full store"):
        store.load(1)
    with pytest.raises(SwotError, match="without being loaded"):
        store.start_layer([1])
    store.start_layer([0])
    with pytest.raises(SwotError, match="while it ran"):
        store.evict(0)


def test_lru_evicts_the_oldest_and_pays_for_a_wrong_guess():
    lru = Lru(device(3), by_layer=False)
    for needed in ([0], [3], [1], [3], [2]):
        lru.serve(needed)
    assert set(lru.store.slot_of) == {1, 2, 3}
    lru.serve([2], guessed=[5])
    assert (set(lru.store.slot_of), lru.store.cost.loads) == ({2, 3, 5}, 5)


def test_lru_counts_in_the_form_that_does_not_thrash():
    shape = device(9, layers=4)
    peers, whole = Peers(shape), Lru(shape, by_layer=False)
    for layer in list(range(4)) * 10:
        needed = list(range(3 * layer, 3 * layer + 3))
        peers.serve(needed, [])
        whole.serve(needed)
    costs = peers.costs()
    assert costs["on_demand"].loads == whole.store.cost.loads == 120
    assert costs["lru"].loads < 70


@pytest.mark.parametrize("seed", range(10))
def test_belady_matches_an_exhaustive_search(seed):
    random, belady = np.random.default_rng(seed), Belady(device(3))
    fewest = {frozenset(): 0}
    for visit in range(30):
        needed = {3 * (visit % 2) + int(e) for e in random.integers(3, size=random.integers(3))}
        belady.note(sorted(needed))
        states = map(frozenset, (held for n in range(4) for held in combinations(range(6), n)))
        fewest = {
            held: min(loads + len(held - before) for before, loads in fewest.items())
            for held in states
            if needed <= held
        }
    assert belady.cost().loads == min(fewest.values())
