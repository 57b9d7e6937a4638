import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import swot
from swot.cli.main import run

EXAMPLES = Path(__file__).parents[2] / "examples/graphs"
SAMPLES = {"pacer": str(EXAMPLES / "friends.csv"), "dgt": str(EXAMPLES / "messages.csv")}
needs_extra = pytest.mark.skipif(not find_spec("mtkahypar"), reason="needs the graphs extra")


@needs_extra
@pytest.mark.parametrize(("command", "array"), [("pacer", "owners"), ("dgt", "gcn_parts")])
def test_reports_bytes_and_saves_arrays_a_job_and_a_plot(command, array, tmp_path, capfd):
    fabric = {"nodes": 4, "switches": 2, "bandwidth": "10 Gbps", "reconfiguration": "10 us"}
    (tmp_path / "fabric").write_text(json.dumps(fabric))
    files = {"--fabric": "fabric", "-o": "plan.npz", "--job": "job.json", "--plot": "plot.svg"}
    flags = [word for flag, name in files.items() for word in (flag, str(tmp_path / name))]
    assert run([command, SAMPLES[command], "--parts", "3", "--json", *flags]) == 0
    report = json.loads(capfd.readouterr().out)
    assert 0 < report["bytes"] < min(report["baselines"].values())
    assert set(np.load(tmp_path / "plan.npz")[array]) == {0, 1, 2}
    assert "<svg" in (tmp_path / "plot.svg").read_text()
    job = swot.load(tmp_path / "job.json")
    assert job.fabric == swot.Fabric(**fabric)
    assert swot.solve(job).completion_time_us > 0


@needs_extra
def test_the_summary_shows_what_it_assumed(tmp_path, capsys):
    (tmp_path / "train.txt").write_text("\n".join(map(str, range(20))))
    flags = ["--cache", "10%", "--fanouts", "4,2", "--train", str(tmp_path / "train.txt")]
    assert run(["pacer", SAMPLES["pacer"], "--parts", "2", *flags]) == 0
    summary = capsys.readouterr().out
    assert "20 training vertices, 2 parts, 119 cached rows" in summary
    assert "Assumed: device-share 0.25, batch-size 64, features 128," in summary
    assert "Assumed fabric" in summary


@needs_extra
@pytest.mark.parametrize(
    ("command", "flags", "cause"),
    [
        ("pacer", ["--parts", "1"], "parts: "),
        ("pacer", ["--parts", "4", "--cache", "5"], "cache: "),
        ("pacer", ["--parts", "4", "--steps", "0"], "steps: "),
        ("pacer", ["--parts", "4", "--columns", "sorce,target"], "did you mean 'source'"),
        ("pacer", ["--parts", "4", "-o", SAMPLES["pacer"]], "also the input"),
        ("dgt", ["--parts", "4", "--plot", "chart.doc"], ".png"),
        ("dgt", ["--parts", "4", "--objective", "tme"], "did you mean 'time'"),
    ],
)
def test_bad_input_exits_2_with_the_cause(command, flags, cause, capsys):
    assert run([command, SAMPLES[command], *flags]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("command", SAMPLES)
def test_a_missing_extra_is_named(command):
    program = "import sys; sys.modules['pymetis'] = None; from swot.cli.main import main; main()"
    arguments = [sys.executable, "-c", program, command, SAMPLES[command], "--parts", "2"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 2
    assert 'pip install ".[graphs]"' in done.stderr


def test_a_printed_job_is_alone_on_standard_output(capsys):
    for module in ("pymetis", "mtkahypar", "pandas"):
        pytest.importorskip(module)
    assert run(["pacer", SAMPLES["pacer"], "--parts", "2", "--fanouts", "2", "--job", "-"]) == 0
    printed = capsys.readouterr()
    assert swot.Job.model_validate_json(printed.out).fabric.nodes == 2
    assert "Remote features" in printed.err
