import csv
import io
import multiprocessing

import pytest
from command_line import PAPER, output, refusal

from swot import load
from swot.models.sweep import Sweep
from swot.optimizer.sweep import solve_sweep


def rows(*arguments):
    return list(csv.DictReader(io.StringIO(output("sweep", PAPER, "-o", "-", *arguments))))


def test_parallel_and_serial_sweeps_agree_and_keep_an_unsolved_point():
    vary = ("--vary", "switches=0..2", "--vary", "size=8MB..32MB:x4")
    serial, parallel = rows(*vary, "-j", 1), rows(*vary, "-j", 2)
    for row in (*serial, *parallel):
        del row["solve_time_s"]
    assert serial == parallel
    assert [bool(row["error"]) for row in serial] == [True] * 2 + [False] * 4
    assert serial[0]["error"].startswith("fabric.switches: ")
    last = serial[-1]
    assert (last["size_bytes"], last["held_fixed"]) == ("32000000", "port bandwidth")
    assert float(last["completion_time_us"]) == pytest.approx(1140, abs=0.01)


def test_a_varied_field_need_not_be_given_and_the_plot_is_written(tmp_path):
    flags = ["--nodes", 4, "--node-bandwidth", "800G", "--kind", "allgather", "--size", "1MB"]
    vary = ["--vary", "switches=1,2", "--vary", "reconfiguration=1us"]
    text = output("sweep", *flags, *vary, "-j", 1, "--plot", tmp_path / "plot.png")
    assert "Node bandwidth is held fixed" in text
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_text_stays_text_in_a_spreadsheet():
    assert rows("--vary", "name==1+1")[0]["name"] == "'=1+1"


def test_a_worker_that_dies_loses_one_point_and_none_is_left_behind():
    others = set(multiprocessing.active_children())
    sweep = Sweep(job=load(PAPER), vary={"switches": [1, 2, 2, 1, 2, 1]})
    outcomes = solve_sweep(sweep, workers=2)
    first = next(outcomes)
    (set(multiprocessing.active_children()) - others).pop().kill()
    ended = [first, *outcomes]
    assert sorted(outcome.position for outcome in ended) == list(range(6))
    assert sum(outcome.error is not None for outcome in ended) <= 1
    assert set(multiprocessing.active_children()) == others


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--vary", "switches"), "--vary: write it like"),
        (("--vary", "swich=1"), "did you mean 'switches'"),
        (("--vary", "nodes=2", "--vary", "nodes=4"), "twice"),
        (("--vary", "nodes=1"), "no point of the sweep could be solved"),
        (("--vary", "nodes=2", "-j", 0), "--workers"),
        (("--vary", "nodes=2", "--plot", "plot.gif"), "must end in .svg"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    assert message in refusal("sweep", PAPER, *arguments)


def test_an_iterations_table_has_gaps_and_explains_its_dashes():
    job = PAPER.with_name("iteration.yaml")
    header, row, *notes = output("sweep", job, "--vary", "switches=1").splitlines()
    assert header.endswith("Gap") and row.endswith("%") and " - " in row
    assert any("cannot be run" in note for note in notes)


def test_a_value_too_large_for_a_float_is_a_row_with_its_cause():
    assert "not solved" in output("sweep", PAPER, "-j", 1, "--vary", f"switches=2,{10**400}")
