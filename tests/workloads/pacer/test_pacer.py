import threading
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from swot import Fabric, InputError

pytest.importorskip("mtkahypar")
from swot.workloads import pacer
from swot.workloads.pacer.frequencies import by_formula, presample, touches
from swot.workloads.pacer.sampler import draw
from swot.workloads.pacer.traffic import static_plan_bytes

ROOT = Path(__file__).parents[3]
SETTINGS = pacer.Settings(parts=4, train_share=0.3, batch_size=16, fanouts=(5, 3), features=8)


@pytest.fixture(scope="module")
def edges():
    return pacer.read_edges(ROOT / "examples/graphs/friends.csv")


@pytest.fixture(scope="module")
def plan(edges):
    return pacer.plan(edges, SETTINGS)


@pytest.fixture(scope="module")
def features(plan):
    return np.random.default_rng(0).standard_normal((plan.task.vertices, 8), np.float32)


def changed(plan, **settings):
    return replace(plan, task=replace(plan.task, settings=SETTINGS.model_copy(update=settings)))


def samples(plan, part, count):
    return islice(plan.task.samples(plan.partition.trainers, part), count)


def test_neighbours_are_drawn_evenly_and_without_repeats(plan):
    graph = plan.task.graph
    vertex = int(np.flatnonzero(np.diff(graph.indptr) == 8)[0])
    targets, drawn = draw(graph, np.full(4000, vertex), 3, np.random.default_rng(0))
    assert len(set(zip(targets, drawn, strict=True))) == len(drawn) == 3 * 4000
    neighbours, counts = np.unique(drawn, return_counts=True)
    assert neighbours.tolist() == sorted(graph[[vertex]].indices)
    assert counts / 4000 == pytest.approx(3 / 8, abs=0.03)


def test_an_epoch_has_each_seed_once_and_only_real_edges(plan):
    task = plan.task
    epoch = list(samples(plan, 1, task.steps))
    seeds = np.concatenate([sample.seeds for sample in epoch])
    assert sorted(seeds) == task.train[plan.partition.trainers == 1].tolist()
    degrees = np.diff(task.graph.indptr)
    for sample in epoch:
        vertices = sample.vertices
        assert len(set(vertices)) == len(vertices)
        assert len(sample.seeds) <= 16
        for block, fanout in zip(sample.blocks, (3, 5), strict=True):
            assert task.graph[vertices[block.targets], vertices[block.sources]].all()
            wanted = np.minimum(fanout, degrees[vertices[: block.width]])
            assert np.bincount(block.targets).tolist() == wanted.tolist()


def test_frequencies_predict_fresh_minibatches_better_than_the_formula(plan):
    trainers = plan.partition.trainers
    truth = touches(plan.task, trainers, 300) / 300
    error = np.abs(plan.frequencies - truth).mean()
    assert error < min(0.015, np.abs(by_formula(plan.task, trainers) - truth).mean())


@pytest.mark.parametrize("copies", [1, 3, 17])
def test_parts_that_share_draws_need_what_they_would_alone(plan, copies):
    trainers = plan.partition.trainers
    truth = touches(plan.task, trainers, 200) / 200
    *_, last = presample(plan.task, [(trainers + 1) % 4] * copies + [trainers], 200)
    noise = np.sqrt(2 * truth * (1 - truth) / 200)
    assert np.abs(last / 200 - truth).mean() < noise.mean()
    assert last.sum(axis=0) / 200 == pytest.approx(truth.sum(axis=0), rel=0.03)


def test_plan_and_peers_have_the_same_balance_and_memory(plan):
    for partition in (plan.partition, plan.metis):
        assert np.ptp(np.bincount(partition.trainers)) <= 1
        assert np.bincount(partition.owners).max() <= np.ceil(1.03 * plan.task.vertices / 4)
    for part in range(4):
        device, host = plan.levels(part)
        copies = np.concatenate([device[plan.partition.owners[device] != part], host])
        assert len(set(copies)) == len(copies) == int(0.05 * plan.task.vertices)


def test_fewer_bytes_than_every_peer(plan):
    peers = pacer.baselines(plan)
    static, hindsight = static_plan_bytes(plan)
    assert pacer.measure(plan).bytes < peers["metis_hindsight_cache"]
    assert all(static < size for name, size in peers.items() if "hindsight" not in name)
    assert hindsight <= static
    assert min(peers, key=peers.get) == "metis_hindsight_cache"
    assert max(peers, key=peers.get) == "metis_no_cache"


def test_a_static_loader_moves_what_the_saved_arrays_imply(plan, tmp_path):
    plan.save(tmp_path / "plan.npz")
    saved = np.load(tmp_path / "plan.npz", allow_pickle=False)
    expected = np.zeros((4, 4), int)
    for part in range(4):
        held = {*saved[f"device_cache_{part}"], *saved[f"host_cache_{part}"]}
        for sample in samples(plan, part, 10):
            assert set(sample.seeds) <= set(saved[f"seeds_{part}"])
            for owner in saved["owners"][list(set(sample.vertices) - held)]:
                expected[owner, part] += 32 * (owner != part)
    assert (pacer.measure(changed(plan, lookahead=0), 10).matrix == expected).all()
    assert static_plan_bytes(plan, 10)[0] == expected.sum()


@pytest.mark.parametrize("lookahead", [0, 1, 4])
@pytest.mark.parametrize(("cache", "device_share"), [(0, 0), (0.05, 0), (0.05, 1), (1, 0.5)])
def test_the_loader_delivers_the_right_rows(plan, features, lookahead, cache, device_share):
    plan = changed(plan, lookahead=lookahead, cache=cache, device_share=device_share)
    shards, remote = pacer.Shards(features, plan.partition.owners), []

    def fetch(owner, vertices):
        remote.append(len(vertices) * (owner != 2))
        return shards.fetch(owner, vertices)

    loader = pacer.Loader(plan, 2, fetch, prefetch=False)
    remote.clear()
    for minibatch, sample in zip(loader.take(20), samples(plan, 2, 20), strict=True):
        assert (minibatch.features == features[sample.vertices]).all()
        minibatch.features[:] = 0  # as an in-place dropout would
    assert loader.remote_bytes.sum() == 32 * sum(remote)
    assert (sum(remote) == 0) == (cache == 1)


def test_the_next_minibatch_is_fetched_while_one_trains_and_none_is_lost(plan, features):
    fetched = threading.Event()
    calls = threading.Semaphore(0)

    def fetch(owner, vertices):
        if threading.current_thread() is not threading.main_thread():
            assert calls.acquire(timeout=20)
            fetched.set()
        return features[vertices]

    loader = pacer.Loader(plan, 0, fetch)
    first = next(iter(loader))
    calls.release(1000)
    assert fetched.wait(20)
    got = [first, *loader]
    expected = samples(plan, 0, len(loader) + 1)
    assert [m.sample.vertices.tolist() for m in got] == [s.vertices.tolist() for s in expected]


def test_graphsage_has_the_same_losses_through_the_loader(plan, features):
    torch = pytest.importorskip("torch")
    from swot.workloads.pacer.sage import GraphSage, train

    labels = torch.from_numpy(features[:, :3].argmax(axis=1))

    def losses(minibatches):
        torch.manual_seed(0)
        return train(GraphSage([8, 32, 3]), minibatches, labels)

    fetch = pacer.Shards(features, plan.partition.owners).fetch
    loaded = losses(pacer.Loader(plan, 0, fetch, to_device=torch.from_numpy).take(60))
    plain = (pacer.Minibatch(s, torch.tensor(features[s.vertices])) for s in samples(plan, 0, 60))
    assert loaded == losses(plain)
    assert np.mean(loaded[-6:]) < 0.7 * np.mean(loaded[:6])


def test_the_job_is_an_average_step_on_the_first_nodes(plan):
    traffic = pacer.measure(plan, 8)
    fabric = {"switches": 2, "bandwidth": "1 Gbps", "reconfiguration": "1 ms"}
    [collective] = traffic.job(Fabric(nodes=6, **fabric)).collectives
    assert (collective.kind, collective.members(6)) == ("alltoallv", [[0, 1, 2, 3]])
    assert np.array(collective.matrix) == pytest.approx(traffic.matrix / 8, abs=4)
    with pytest.raises(InputError, match="3 nodes cannot hold 4 parts"):
        traffic.job(Fabric(nodes=3, **fabric))


def test_the_same_input_gives_the_same_plan(edges, plan):
    mask = np.isin(np.arange(len(edges.ids)), plan.task.train)
    again = pacer.plan(edges, SETTINGS, mask)
    assert (again.partition.owners == plan.partition.owners).all()
    assert (again.frequencies == plan.frequencies).all()


@pytest.mark.parametrize("seed", range(12))
def test_odd_little_graphs(seed, capfd):
    rng = np.random.default_rng(seed)
    parts = int(rng.integers(2, 7))
    vertices = parts + int(rng.integers(0, 20))
    ends = np.hstack([[[0], [1]], rng.integers(vertices, size=(2, rng.integers(0, 30)))])
    settings = pacer.Settings(
        parts=parts, cache=rng.choice([0, 0.2, 1]), batch_size=int(rng.integers(1, 4)),
        train_share=rng.choice([0.1, 1]), fanouts=(2,), directed=bool(seed % 2),
    )  # fmt: skip
    plan = pacer.plan(pacer.Edges.of(*ends, vertices=vertices), settings)
    assert np.ptp(np.bincount(plan.partition.trainers, minlength=parts)) <= 1
    assert np.bincount(plan.partition.owners).max() <= plan.task.storage_room[0]
    assert pacer.measure(plan, 4).bytes <= static_plan_bytes(plan, 4)[0] or settings.cache
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("train", "cause"), [([1, 2], "cannot fill 4 parts"), ([1, 2, 3, 10**6], "train: must be")]
)
def test_bad_training_sets(edges, train, cause):
    with pytest.raises(InputError, match=cause):
        pacer.plan(edges, SETTINGS, train)


def test_the_target_on_a_real_graph():
    path = ROOT.parent / "shared/data/graphs/lastfm_asia_edges.csv"
    if not path.exists():
        pytest.skip("needs the public graphs")
    plan = pacer.plan(pacer.read_edges(path), pacer.Settings(parts=4, features=1))
    peers = pacer.baselines(plan)
    assert pacer.measure(plan).bytes < 0.6 * peers["metis_degree_cache"]
    assert static_plan_bytes(plan)[0] < min(peers.values())
