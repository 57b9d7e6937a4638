import pytest
from pydantic import ValidationError
from trace_samples import fabric, kinds, replay, transfers

from swot.models.collective import GroupPattern
from swot.models.errors import InputError
from swot.optimizer.solve import solve
from swot.optimizer.verifier import verify
from swot.workloads.transformer import Transformer, generate

SHAPE = {"layers": 4, "hidden": 1024, "sequence": 512, "vocabulary": 1000}
WEIGHTS = 4 * 12 * 1024**2 + 1000 * 1024
ACTIVATION_BYTES = 512 * 1024 * 2


def job_of(nodes, **fields):
    return generate(Transformer(**SHAPE | fields), fabric(nodes)).job


def named(job, name):
    return [entry for entry in job.collectives if entry.name == name]


@pytest.mark.parametrize("tp", [1, 2])
def test_compute_is_six_flops_for_each_weight_and_token_plus_attention(tp):
    flops = 3 * 512 * (6 * WEIGHTS + 4 * 12 * 512 * 1024)
    _, end = replay(job_of(4, tp=tp, micro_batches=3, tflops=100))
    assert end == pytest.approx(flops / tp / 100e6, abs=0.1)


def test_every_gradient_is_reduced_once_beside_the_backward_pass():
    job = job_of(4, micro_batches=5)
    assert sum(entry.size for entry in transfers(job)) == 2 * WEIGHTS
    assert replay(job, [1, 1, 1, 0, 0])[1] == pytest.approx(replay(job)[1])
    assert job.start == "repeat"


def test_a_sharded_optimizer_gathers_what_it_scattered_once_all_is_reduced():
    job = job_of(4, sharded_optimizer=True)
    for kind in ("reduce_scatter", "allgather"):
        assert sum(entry.size for entry in transfers(job) if entry.kind == kind) == 2 * WEIGHTS
    assert replay(job, [1000] * 5)[0][5] >= 5000


def test_tensor_parallelism_reduces_activations_four_times_a_layer():
    job = job_of(4, tp=4)
    assert kinds(job) == {"allreduce": 16}
    assert {entry.size for entry in transfers(job)} == {ACTIVATION_BYTES}
    assert kinds(job_of(4, tp=4, sequence_parallel=True)) == {"allgather": 16, "reduce_scatter": 16}


def test_a_pipeline_takes_micro_batches_plus_its_bubble():
    one, many = (job_of(4, pp=4, micro_batches=count) for count in (1, 5))
    assert replay(many)[1] / replay(one)[1] == pytest.approx((5 + 3) / (1 + 3), rel=1e-3)
    assert named(many, "pipeline forward")[0].pairs == ((0, 1), (1, 2), (2, 3))
    assert named(many, "pipeline backward")[0].pairs == ((1, 0), (2, 1), (3, 2))


def test_all_four_degrees_solve_together():
    job = job_of(16, tp=2, pp=2, ep=2, experts=4, layers=2)
    groups = {entry.name: entry.groups[0] for entry in transfers(job)}
    assert groups["mlp forward"] == (0, 1)
    assert groups["to experts"] == (0, 2)
    assert groups["expert gradients"] == (0, 4)
    assert groups["attention gradients"] == (0, 2, 4, 6)
    assert groups["pipeline forward"] == (0, 8)
    assert named(job, "to experts")[0].size == 2 * ACTIVATION_BYTES
    assert named(job, "expert gradients")[0].size == 2 * 8 * 1024**2 // 2 * 2
    verify(solve(job))


def test_a_large_job_writes_its_groups_as_patterns():
    job = job_of(8192, tp=8, micro_batches=4)
    assert job.collectives[0].groups == GroupPattern(size=8, stride=1)


def test_degrees_that_do_not_fit_are_refused():
    with pytest.raises(ValidationError, match="`pp` is 3, which does not divide `layers`"):
        job_of(6, pp=3)
    with pytest.raises(InputError, match="6 nodes do not divide"):
        job_of(6, tp=4)
    with pytest.raises(InputError, match="8 ranks but the fabric 4"):
        job_of(4, tp=2, dp=4)
    with pytest.raises(InputError, match="is above"):
        job_of(4, pp=2, micro_batches=10**9)
