from dataclasses import replace

import numpy as np
import pytest
from moe_samples import SHARED, random_trace
from pydantic import ValidationError

from swot import Fabric, InputError
from swot.workloads import litemoe
from swot.workloads.litemoe import LengthProfile, Lengths, Settings, form_batches, plan
from swot.workloads.litemoe.predictor import Predictor


@pytest.mark.parametrize("batch", [1, 3, 64])
@pytest.mark.parametrize("memory", ["25%", "60%"])
def test_exact_loads_lie_between_belady_and_on_demand(batch, memory):
    report = plan(random_trace([5, 20, 9] * 4), Settings(batch=batch, memory=memory))
    assert report.most_lost_weight == 0
    assert report.baselines["belady"] <= report.bytes < report.baselines["on_demand"]


def test_with_room_for_all_each_expert_is_loaded_once():
    report = plan(random_trace([100, 100]), Settings(memory="100%", expert_size="1 kB"))
    assert report.bytes == report.baselines["lru"] == report.baselines["belady"] == 48_000


def test_prefetching_hides_the_loads_that_earlier_layers_foretell():
    trace = random_trace([100] * 4, layers=8, chained=True)
    steps = plan(trace, Settings(expert_size="1 MB"), techniques=True).techniques
    assert steps["prefetch"].stall_us < 0.3 * steps["eviction"].stall_us
    assert steps["prefetch"].bytes < 1.1 * steps["eviction"].bytes


def test_guesses_know_nothing_of_later_layers_later_tokens_or_other_requests():
    trace, other = random_trace([30] * 4, chained=True), random_trace([30] * 4, seed=1)
    predictor = Predictor(4, 12, 2)
    predictor.fit(trace, trace.requests[:2])
    known = np.zeros((120, 4, 1), bool)
    known[90:100] = known[100, :2] = True
    changed = replace(trace, experts=np.where(known, trace.experts, other.experts))
    before, after = (predictor.guesses(each, trace.requests[2:])[1] for each in (trace, changed))
    assert (before == after)[known[..., 0]].all()
    assert (before != after)[100, 2].any()


def test_fitting_never_sees_the_requests_that_are_tried():
    trace = random_trace([10] * 7, tasks=("a", "b"))
    fitted, tried = trace.halves()
    assert (len(fitted), len(tried)) == (3, 4) and not set(fitted) & set(tried)
    assert plan(random_trace([10])).fitted_requests == 0
    report = plan(trace, fit=random_trace([10] * 2, seed=1))
    assert (report.fitted_requests, report.requests) == (2, 7)


def test_each_task_has_its_own_tolerance():
    trace = random_trace([20] * 8, tasks=("chat", "classify"))
    exact, some, every = (plan(trace, Settings(tolerance=t)) for t in (0, {"classify": "30%"}, 0.3))
    assert exact.bytes > some.bytes > every.bytes
    assert 0.25 < every.most_lost_weight <= 0.3
    assert exact.baselines == every.baselines
    with pytest.raises(InputError, match="did you mean 'classify'"):
        plan(trace, Settings(tolerance={"clasify": 0.1}))
    with pytest.raises(InputError, match="needs gate weights"):
        plan(replace(trace, weighted=False), Settings(tolerance=0.1))


def test_reordering_saves_loads_when_lengths_can_be_foretold():
    lengths = [Lengths("", 10, 30), Lengths("", 900, 2)] * 48
    report = plan(random_trace([50] * 2), Settings(batch=8), lengths=lengths, techniques=True)
    assert report.techniques["reordering"].bytes < 0.85 * report.techniques["prefetch"].bytes
    assert (report.requests, report.tokens, report.longest_wait_batches) == (48, 24 * 32, 2)


@pytest.mark.parametrize("max_wait", [0, 1, 5])
def test_no_request_waits_beyond_the_bound(max_wait):
    batches = form_batches(range(103, 0, -1), 4, max_wait)
    assert sorted(n for batch in batches for n in batch) == list(range(103))
    assert max(at - n // 4 for at, batch in enumerate(batches) for n in batch) == max_wait


def test_an_unknown_task_takes_the_profile_of_all():
    profile = LengthProfile([Lengths("a", 5, 10), Lengths("b", 5, 30)])
    assert [profile.predict(task, 99) for task in "abc"] == [10, 30, 20]


@pytest.mark.parametrize(
    "field",
    [{"memory": "0%"}, {"memory": "much"}, {"tolerance": 1}, {"tolerance": "nan"}, {"batch": 0}],
)
def test_bad_settings_are_refused(field):
    with pytest.raises(ValidationError, match=next(iter(field))):
        Settings(**field)


def test_memory_is_a_size_or_a_share_and_holds_a_layer():
    assert [Settings(memory=m).slots(4, 10, 100) for m in ("50%", 0.5, "2.05 kB", "1 GB")] == [
        20, 20, 20, 40,
    ]  # fmt: skip
    with pytest.raises(InputError, match="must hold the 10 of one layer"):
        Settings(memory="10%").slots(4, 10, 100)


def test_a_job_sends_each_token_to_its_experts_and_back():
    trace = random_trace([64])
    fabric = Fabric(nodes=4, switches=2, bandwidth="100 Gbps", reconfiguration="10 us")
    job = litemoe.expert_parallel_job(trace, fabric, hidden=8)
    expected = np.zeros((4, 4), int)
    for token, experts in enumerate(trace.experts[:, 1]):
        for expert in experts:
            expected[token // 16, expert // 3] += 16
    assert len(job.collectives) == 8
    assert np.array_equal(job.collectives[2].matrix, expected)
    assert np.array_equal(job.collectives[3].matrix, expected.T)


def test_more_nodes_than_experts_form_groups():
    fabric = Fabric(nodes=32, switches=2, bandwidth="100 Gbps", reconfiguration="10 us")
    dispatch = litemoe.expert_parallel_job(random_trace([64]), fabric, hidden=8).collectives[0]
    assert np.shape(dispatch.matrices) == (4, 8, 8)
    assert np.sum(dispatch.matrices) == 64 * 2 * 16
    with pytest.raises(InputError, match="group_size"):
        litemoe.expert_parallel_job(random_trace([64]), fabric, group_size=5)


@pytest.mark.skipif(not SHARED.is_dir(), reason="the public data is absent")
def test_public_traces_load_less_than_lru_with_prefetch():
    for name, batch, shape in [
        ("gptoss.route.csv", 1, (36, 128)),
        ("esft_intent.npz", 16, (26, 64)),
    ]:
        trace = litemoe.load_trace(SHARED / name)
        report = plan(trace, Settings(batch=batch))
        assert (trace.layers, trace.width) == shape
        assert report.baselines["belady"] < report.bytes < report.baselines["lru_prefetch"]
    assert len(litemoe.load_lengths(SHARED / "AzureLLMInferenceTrace_code.csv")) == 8819
