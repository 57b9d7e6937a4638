from importlib import import_module
from pathlib import Path

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:PULP_CBC_CMD:DeprecationWarning")


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return lambda name: import_module(f"benchmarks.{name}")


def test_the_baseline_and_swot_reproduce_the_papers_example(benchmark_module, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["solve_time", "--only", "n=8 k=2"])
    benchmark_module("solve_time").main()
    text = capsys.readouterr().out
    assert "The baseline finishes" in text
    assert "| 6 | 1140.0 | 1140.0 |" in text
    assert "| valid |" in text


def test_a_switch_that_sat_out_the_change_is_named(benchmark_module):
    milp = benchmark_module("paper.milp")
    chain = milp.Chain([1, 1, 1], [0, 1, 1], 2, 50, 0.2, 0.02)
    sending, changing = {(0, 0), (0, 1), (1, 0), (2, 0), (2, 1)}, {(0, 0), (0, 1), (1, 0)}
    assert milp.wrong_circuit(chain, sending, changing).startswith("switch 1 sends step 2")
    assert milp.wrong_circuit(chain, sending, changing | {(2, 1)}) is None
