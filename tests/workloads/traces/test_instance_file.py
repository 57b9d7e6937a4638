import pytest
from trace_samples import EXAMPLES, said

from swot.models.errors import InputError
from swot.optimizer.solve import solve
from swot.workloads.traces import import_trace

TEXT = (EXAMPLES / "instance.toml").read_text()


def imported(tmp_path, text):
    (tmp_path / "instance.toml").write_text(text)
    return import_trace(tmp_path / "instance.toml")


def test_the_reference_example_gives_its_published_times(tmp_path):
    schedule = solve(imported(tmp_path, TEXT).job)
    assert schedule.completion_time_us == pytest.approx(1140, abs=0.01)
    assert schedule.baselines.strawman_us == pytest.approx(1480, abs=0.01)


@pytest.mark.parametrize(
    ("algorithm", "words", "megabytes"),
    [
        ("ar_ring", "needs 14 steps of m/8", [4] * 14),
        ("ag_having-doubling", "swot's grow to m/2", [4, 8, 16]),
        ("a2a_pairwise", "swot's send m/8", [4] * 7),
        ("a2a_bruck", "set the size to 64 MB", [16] * 3),
    ],
)
def test_the_stated_differences_are_those_of_the_steps(tmp_path, algorithm, words, megabytes):
    result = imported(tmp_path, TEXT.replace("ar_having-doubling", algorithm))
    assert said(result, words)
    assert [step.bytes / 1e6 for step in solve(result.job).steps] == megabytes


def test_nodes_are_not_rounded(tmp_path):
    result = imported(tmp_path, TEXT.replace("p = 8", "p = 12"))
    assert result.job.fabric.nodes == 12
    assert said(result, "rounds 12 nodes down to 8")
    assert not said(imported(tmp_path, TEXT), "rounds")


def test_the_gap_and_time_limit_carry_over(tmp_path):
    solver = imported(tmp_path, TEXT + "solver_gap = 0.05\nsolver_time_limit = 120").job.solver
    assert (solver.gap, solver.time_limit) == (0.05, 120e6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("B = 50", "", "B: is required"), ("T_lat", "T_latency", "'T_lat'"), ("k =", "k", "TOML")],
)
def test_nothing_falls_back_to_a_default_unsaid(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, TEXT.replace(old, new))
