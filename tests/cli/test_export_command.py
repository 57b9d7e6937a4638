import json
from xml.etree import ElementTree

import jsonschema
import pulp
import pytest
import yaml
from command_line import EXAMPLES, PAPER, output, refusal

from swot import load_schedule

WIRING = ("--wiring", EXAMPLES / "wiring.csv")


@pytest.fixture(scope="module")
def schedule(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "schedule.json"
    output("solve", PAPER, "-o", path)
    return path


def conforming(name, document):
    jsonschema.validate(document, json.loads(output("export", "schema", name)))
    return document


def test_jobs_and_schedules_conform_to_their_schemas(schedule):
    job = conforming("job", yaml.safe_load((EXAMPLES / "iteration.yaml").read_text()))
    conforming("sweep", {"job": job, "vary": {"nodes": [64]}})
    conforming("schedule", json.loads(schedule.read_text()))
    with pytest.raises(jsonschema.ValidationError):
        conforming("job", job | {"fabrik": {}})


def test_plans_conform_and_carry_the_digest_and_the_wiring(schedule, tmp_path):
    shim = conforming("shim", json.loads(output("export", "shim", schedule, "--rank", 3, *WIRING)))
    plan = conforming("controller", json.loads(output("export", "controller", schedule, *WIRING)))
    assert shim["digest"] == plan["digest"] == load_schedule(schedule).digest
    assert {cable["host"] for cable in shim["cables"]} == {"gpu03.example.net"}
    output("export", "shim", schedule, "-o", tmp_path / "plans", *WIRING)
    assert len(list((tmp_path / "plans").iterdir())) == 8
    assert json.loads((tmp_path / "plans" / "rank-3.json").read_text()) == shim


def test_switch_formats_use_the_wirings_ports(schedule):
    assert "(@1,2,3,4,5,6,7,8)" in output("export", "polatis", schedule, *WIRING)
    assert "24B" in output("export", "sonic", schedule, *WIRING)


def test_a_charts_name_picks_its_format(schedule, tmp_path):
    assert ElementTree.fromstring(output("export", "gantt", schedule)).tag.endswith("svg")
    output("export", "gantt", schedule, "--window", 0, "0.5ms", "-o", tmp_path / "chart.PNG")
    assert (tmp_path / "chart.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_another_solver_finds_the_optimum_of_an_exported_model(tmp_path):
    output("export", "model", PAPER, "-o", tmp_path / "model.mps")
    _, problem = pulp.LpProblem.fromMPS(str(tmp_path / "model.mps"))
    problem.solve(pulp.PULP_CBC_CMD(msg=False))
    assert problem.objective.value() == pytest.approx(1140, rel=1e-4)
    assert [path.name for path in tmp_path.iterdir()] == ["model.mps"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("shim",), "give --rank N"),
        (("shim", "--rank", 8), "rank: must be from 0 to 7"),
        (("gantt", "-o", "chart.bmp"), "must end in .svg"),
        (("gantt", "--window", 0, 5), "--window: a time needs a unit"),
        (("gantt", "--window", "2ms", "3ms"), "holds none of the schedule"),
        (("model", "-o", "model.txt"), "must end in .lp or .mps"),
        (("controller", "--wiring", EXAMPLES / "traffic.csv"), "has no column 'node'"),
    ],
)
def test_bad_input_is_refused(schedule, arguments, message):
    assert message in refusal("export", arguments[0], schedule, *arguments[1:])
