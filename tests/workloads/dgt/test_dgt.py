from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pytest

from swot import InputError

pytest.importorskip("mtkahypar")
from swot.workloads import dgt
from swot.workloads.dgt.launch import deviation
from swot.workloads.dgt.nets import stars
from swot.workloads.dgt.pipeline import computing_us
from swot.workloads.dgt.stays import find_stays, with_fewer_moves
from swot.workloads.dgt.timeline import MOST_SNAPSHOT_EDGES, cut_into_snapshots

SAMPLE = Path(__file__).parents[3] / "examples/graphs/messages.csv"
SETTINGS = dgt.Settings(parts=3, features=5, hidden=6, layers=3)


@pytest.fixture(scope="module")
def edges():
    return dgt.read_edges(SAMPLE, timed=True)


@pytest.fixture(scope="module")
def plan(edges):
    return dgt.plan(edges, SETTINGS)


def in_float64(timeline):
    weights, features, targets = dgt.Data.random(timeline)
    wide = {name: weight.astype(float) for name, weight in weights.items()}
    return dgt.Data(wide, features.astype(float), targets.astype(float))


def scattered(timeline, seed=0):
    owners, keepers = np.random.default_rng(seed).integers(3, size=(2, len(timeline)))
    return dgt.Placement(timeline, owners, keepers, partial_sums=True)


def torch_pass(edges, data):
    """The model from the edge list alone, by autograd: one day after another, on dense matrices."""
    torch = pytest.importorskip("torch")
    weights = {name: torch.tensor(w, requires_grad=True) for name, w in data.weights.items()}
    gru = {
        "weight_ih": weights["gru_input"].T, "bias_ih": weights["gru_input_bias"],
        "weight_hh": weights["gru_state"].T, "bias_hh": weights["gru_state_bias"],
    }  # fmt: skip
    cell, outputs = torch.nn.GRUCell(6, 6), []
    state = torch.zeros(len(edges.ids), 6, dtype=torch.float64)
    for day in np.unique(edges.times):
        ends = np.stack([edges.sources, edges.targets])[:, edges.times == day]
        present = np.unique(ends)
        links = np.eye(len(present))
        links[tuple(np.searchsorted(present, ends))] = 1
        links = np.maximum(links, links.T)
        links = torch.tensor(links / np.sqrt(np.outer(links.sum(0), links.sum(0))))
        rows = torch.tensor(data.features[sum(map(len, outputs)) :][: len(present)])
        for layer in range(3):
            rows = (links @ rows @ weights[f"gcn{layer}"] + weights[f"gcn{layer}_bias"]).relu()
        outputs.append(torch.func.functional_call(cell, gru, (rows, state[present])))
        state = state.index_copy(0, torch.tensor(present).long(), outputs[-1])
    states = torch.cat(outputs)
    loss = ((states @ weights["readout"] - torch.tensor(data.targets)) ** 2).mean()
    loss.backward()
    return loss.item(), states.detach().numpy(), {n: w.grad.numpy() for n, w in weights.items()}


@pytest.mark.parametrize("which", ["plan", "scattered"])
def test_a_pass_across_processes_equals_torch_in_one(edges, plan, which):
    placement = plan.placement if which == "plan" else scattered(plan.placement.timeline)
    data = in_float64(placement.timeline)
    loss, states, gradients = torch_pass(edges, data)
    result = dgt.run(placement, data, processes=True)
    assert result.loss == pytest.approx(loss, rel=1e-12)
    np.testing.assert_allclose(result.states, states, atol=1e-12)
    for name, gradient in gradients.items():
        np.testing.assert_allclose(result.gradients[name], gradient, atol=1e-12)
    assert result.bytes == 2 * placement.bytes > 0


def test_bytes_that_move_are_those_planned_and_those_in_the_job(plan):
    timeline = plan.placement.timeline
    data = dgt.Data.random(timeline)
    for placement in (plan.placement, *plan.peers.values(), scattered(timeline)):
        result = dgt.run(placement, data)
        assert result.bytes == placement.bytes
        assert deviation(result, placement, data) < 1e-4
        matrices = [each.matrix for each in dgt.iteration_job(placement).collectives if each.matrix]
        assert (np.sum(matrices, axis=0) == result.matrix).all()
    assert deviation(replace(result, states=result.states[::-1]), placement, data) > 0.1


def test_fewer_bytes_than_the_peers_at_equal_balance(plan):
    assert plan.placement.bytes < 0.75 * min(peer.bytes for peer in plan.peers.values())
    assert all(each.imbalance <= 0.05 for each in (plan.placement, *plan.peers.values()))


def test_no_vertex_changes_parts_within_a_window(plan):
    for placement in (plan.placement, *plan.peers.values()):
        timeline = placement.timeline
        window = np.searchsorted(placement.windows, timeline.snapshots, side="right")
        stays = set(zip(window, timeline.vertices, placement.owners, strict=True))
        assert len(stays) == len({stay[:2] for stay in stays})
    assert plan.peers["by_vertex"].windows.tolist() == [0]


@pytest.mark.parametrize("seed", range(8))
def test_partial_sums_send_the_fewest_rows_that_serve_every_cut_edge(seed):
    rng = np.random.default_rng(seed)
    edges = dgt.Edges.of(*rng.integers(10, size=(2, 16)), np.zeros(16))
    timeline = cut_into_snapshots(edges, dgt.Settings(parts=2))
    owners = rng.integers(2, size=len(timeline))
    cut = [{a, b} for a, b in zip(*timeline.graph.nonzero(), strict=True) if owners[a] != owners[b]]
    subsets = (set(c) for size in range(11) for c in combinations(range(len(timeline)), size))
    cover = next(chosen for chosen in subsets if all(chosen & edge for edge in cut))
    assert len(dgt.Placement(timeline, owners, owners, True).neighbours.senders) == 2 * len(cover)


def test_stars_around_a_cover_cost_what_the_placement_sends(plan):
    placement = scattered(plan.placement.timeline)
    nets = stars(placement.timeline, placement)
    spans = [
        len(set(placement.owners[pins])) - 1 for pins in np.split(nets.indices, nets.indptr[1:-1])
    ]
    assert 2 * sum(spans) == len(placement.neighbours.senders)


def test_phases_follow_the_handovers_and_keep_the_parts_level():
    edges = dgt.Edges.of(*np.random.default_rng(0).integers(600, size=(2, 600)), np.arange(600) % 6)
    timeline = cut_into_snapshots(edges, SETTINGS)
    placement = dgt.Placement(timeline, timeline.snapshots // 2, timeline.snapshots // 2)
    previous, phases, keepers = placement.timeline.previous, placement.phases, placement.keepers
    moved = (previous >= 0) & (keepers[previous] != keepers)
    assert (phases[moved] // 2 > (phases[previous[moved]] + 1) // 2).all()
    assert len(placement.handovers) == np.bincount(placement.timeline.vertices[moved]).max()

    def busiest_steps(phases):
        return sum(np.bincount(keepers[phases == phase]).max() for phase in set(phases))

    at_once = placement.stays.moves_before[placement.stays.of]
    assert busiest_steps(phases) < 0.9 * busiest_steps(at_once)


def test_only_restless_vertices_give_up_stays_and_the_shortest_first():
    edges = dgt.Edges.of([0] * 6, [1] * 6, range(6))
    timeline = cut_into_snapshots(edges, dgt.Settings(parts=2))
    keepers = np.array([[0, 0, 1, 0, 1, 1], [1, 0, 0, 0, 0, 0]]).T.ravel()
    assert find_stays(timeline, keepers).rounds == 3
    calmer = with_fewer_moves(timeline, keepers, 1)
    assert calmer.reshape(6, 2).T.tolist() == [[0, 0, 0, 0, 1, 1], [1, 0, 0, 0, 0, 0]]


def test_snapshots_and_edge_life():
    edges = dgt.Edges.of([0, 1, 2], [1, 2, 3], [0.0, 0.1, 0.3])

    def appearances(**settings):
        timeline = cut_into_snapshots(edges, dgt.Settings(parts=2, **settings))
        return [timeline.vertices[timeline.snapshots == n].tolist() for n in range(3)]

    assert appearances() == appearances(snapshots=3) == [[0, 1], [1, 2], [2, 3]]
    assert appearances(snapshots=2) == [[0, 1, 2], [2, 3], []]
    assert appearances(edge_life=2) == [[0, 1], [0, 1, 2], [1, 2, 3]]


def test_overlap_shortens_the_schedule(edges):
    settings = dgt.Settings(parts=3, tflops=0.05)
    placement = dgt.plan(edges, settings).placement
    compute_us = 3 * placement.timeline.flop.sum() / 3 / 0.05e6
    assert compute_us < computing_us(placement) < dgt.iteration_us(placement)
    assert dgt.iteration_us(placement) < dgt.iteration_us(placement, overlap=False)
    serial = dgt.iteration_job(placement, overlap=False).collectives
    assert all(later.after == (n,) for n, (_, later) in enumerate(pairwise(serial)))


def test_the_time_objective_is_no_slower_than_any_peer(edges, plan):
    quick = dgt.plan(edges, SETTINGS.model_copy(update={"objective": "time"}))
    others = (plan.placement, *quick.peers.values())
    assert dgt.iteration_us(quick.placement) <= min(map(dgt.iteration_us, others))


def test_the_same_input_gives_the_same_plan(edges, plan):
    assert (dgt.plan(edges, SETTINGS).placement.owners == plan.placement.owners).all()


@pytest.mark.parametrize("seed", range(16))
def test_odd_little_graphs(seed, capfd):
    rng = np.random.default_rng(seed)
    parts, count = int(rng.integers(2, 7)), int(rng.integers(0, 40))
    ends = np.hstack([[np.arange(parts)] * 2, rng.integers(parts + seed, size=(2, count))])
    edges = dgt.Edges.of(*ends, rng.integers(1 + seed % 5 * 3, size=parts + count))
    settings = dgt.Settings(parts=parts, hidden=3, layers=1 + seed % 3, snapshots=seed % 7 or None)
    plan = dgt.plan(edges, settings)
    placement, data = plan.placement, dgt.Data.random(plan.placement.timeline)
    result = dgt.run(placement, data)
    assert result.bytes == placement.bytes
    assert deviation(result, placement, data) < 1e-4
    for peer in plan.peers.values():
        assert (placement.excess, placement.bytes) <= (peer.excess, peer.bytes)
    assert capfd.readouterr().out == ""


def test_one_part_failing_stops_the_rest(plan):
    data = dgt.Data.random(plan.placement.timeline)
    targets = data.targets.astype(object)
    targets[0] = None
    with pytest.raises(TypeError):
        dgt.run(plan.placement, data._replace(targets=targets))


def test_what_cannot_be_planned_is_refused():
    with pytest.raises(InputError, match="no times"):
        dgt.plan(dgt.Edges.of([0], [1]), dgt.Settings(parts=2))
    with pytest.raises(InputError, match="2 vertices cannot fill 3 parts"):
        dgt.plan(dgt.Edges.of([0], [1], [0]), dgt.Settings(parts=3))
    many = dgt.Edges.of(np.arange(20_000), np.arange(20_000) + 1, np.arange(20_000))
    with pytest.raises(InputError, match=r"edge_life: .* above the limit"):
        dgt.plan(many, dgt.Settings(parts=2, snapshots=4096, edge_life=4096))
    each = np.arange(MOST_SNAPSHOT_EDGES + 1)
    with pytest.raises(InputError, match=r"edges: .* above the limit"):
        dgt.plan(dgt.Edges.of(each, each + 1, each % 2), dgt.Settings(parts=2))
