import json
import subprocess
import sys

import pytest
from moe_samples import EXAMPLES

import swot
from swot.cli.main import run

ROUTES = str(EXAMPLES / "routes.csv")


def without_torch(*arguments):
    program = "import sys; sys.modules['torch'] = None; from swot.cli.main import main; main()"
    command = [sys.executable, "-c", program, "litemoe", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_trace_replays_without_the_extra():
    report = json.loads(without_torch(ROUTES, "--json").stdout)
    assert set(report["baselines"]) == {"on_demand", "lru", "lru_prefetch", "belady"}
    assert report["baselines"]["belady"] <= report["bytes"] < report["baselines"]["on_demand"]
    assert report["assumed"]["expert_size"] == "16 MiB" and report["most_lost_weight"] == 0


def test_a_model_without_the_extra_says_what_to_install():
    result = without_torch(str(EXAMPLES / "chat.txt"), "--model", "any")
    assert result.returncode == 1
    assert "[moe]" in result.stderr and "Traceback" not in result.stderr


def test_writes_a_summary_a_plot_and_a_job(tmp_path, capsys):
    fabric = {"nodes": 4, "switches": 2, "bandwidth": "100 Gbps", "reconfiguration": "10 us"}
    (tmp_path / "fabric.json").write_text(json.dumps(fabric))
    files = {"--fabric": "fabric.json", "--job": "job.json", "--plot": "plot.png"}
    paths = [f"{flag}={tmp_path / name}" for flag, name in files.items()]
    assert run(["litemoe", ROUTES, "--tolerance", "classify=25%", "--techniques", *paths]) == 0
    summary = capsys.readouterr().out
    assert "+ selection" in summary and "hidden 2048" in summary
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    job = swot.load(tmp_path / "job.json")
    assert (job.fabric.nodes, len(job.collectives)) == (4, 12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--memory", "1%"], "memory: holds 0 experts"),
        (["--memory", "0.01"], "memory: holds 0 experts"),
        (["--tolerance", "5"], "tolerance: must be a share below 100%"),
        (["--plot", "loads.gif"], "must end in .svg"),
        (["--job", ROUTES], "is also the input"),
        (["--tolerance", "0.1", "--tolerance", "chat=0.2"], "one share for all"),
        (["--bandwidth", "25"], "needs a unit"),
        (["--fabric", "f.yaml"], "--fabric needs --job"),
        (["--fit", ROUTES], "other requests"),
        (["--lengths", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_options_exit_2(arguments, message, capsys):
    assert run(["litemoe", ROUTES, *arguments]) == 2
    assert message in capsys.readouterr().err
