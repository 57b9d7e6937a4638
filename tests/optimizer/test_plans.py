"""The two plans agree with their schedule and with each other, and stored files still open."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from execution import check_plans
from jobs import custom, solved

import swot
from swot.optimizer.plans import shim
from swot.optimizer.verifier.reading import Reading

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def schedule():
    collective = {"kind": "allreduce", "algorithm": "halving_doubling", "size": "32 MB"}
    return solved(collective, start="repeat")


def test_plans_follow_their_schema_and_carry_the_digest(schedule):
    for plan in (swot.shim_plan(schedule, 3), swot.controller_plan(schedule)):
        schema = type(plan).model_json_schema(mode="serialization")
        jsonschema.validate(json.loads(plan.model_dump_json()), schema)
        assert (plan.format, plan.digest) == (1, schedule.digest)


def test_the_digest_ignores_layout_but_not_content(schedule):
    written = json.loads(json.dumps(schedule.model_dump(mode="json"), sort_keys=True))
    assert swot.Schedule.model_validate(written).digest == schedule.digest
    written["steps"][0]["bytes"] += 4
    assert swot.Schedule.model_validate(written).digest != schedule.digest


def test_a_changed_copy_keeps_nothing_derived_from_the_original(schedule):
    assert schedule.digest != schedule.model_copy(update={"exposed_us": 1.0}).digest
    fabric = schedule.job.fabric.model_copy(update={"switches": 5})
    assert len(swot.solve(schedule.job.model_copy(update={"fabric": fabric})).switches) == 5


def test_each_transfer_is_on_a_setting_that_joins_it_and_that_waits_for_it(schedule):
    plan = swot.controller_plan(schedule)
    for rank in range(8):
        for op in swot.shim_plan(schedule, rank).calls[0].operations:
            if op.type == "send":
                switch = plan.switches[op.switch]
                assert (
                    plan.circuits[switch.settings[op.setting].circuit].peer_array(8)[rank]
                    == op.peer
                )
                waiting = [*(setting.after for setting in switch.settings[1:]), switch.final]
                assert op.piece in [arrival.piece for arrival in waiting[op.setting]]
    assert all(own.settings[0].circuit == own.settings[-1].circuit for own in plan.switches)


def test_a_custom_step_waits_through_steps_that_the_rank_is_no_part_of():
    ours, theirs = [1, 0, None, None], [None, None, 3, 2]
    schedule = solved(custom((ours, 9), (theirs, 9), (ours, 9)), nodes=4, switches=1)
    assert [op.after for op in swot.shim_plan(schedule, 0).calls[0].operations] == [
        (),
        (),
        (0, 1),
        (0, 1),
    ]
    check_plans(schedule)


def test_a_repeated_call_equals_one_worked_out_afresh(monkeypatch):
    layer = [{"kind": kind, "size": "1 MB", "delay": "90 us"} for kind in ("allreduce", "alltoall")]
    schedule = solved(*layer * 4, nodes=12, switches=3, reconfiguration="7 us")
    reused = swot.shim_plan(schedule, 5)
    assert len(set(shim.first_alike(Reading(schedule)))) < 8
    monkeypatch.setattr(shim, "first_alike", lambda _: range(8))
    assert swot.shim_plan(schedule, 5) == reused


def test_an_unknown_rank_is_refused(schedule):
    with pytest.raises(swot.InputError, match="rank: must be from 0 to 7"):
        swot.shim_plan(schedule, 8)


def test_two_ranks_add_in_place_and_in_one_order():
    schedule = solved({"kind": "allreduce", "size": 4000}, nodes=2)
    calls = [swot.shim_plan(schedule, rank).calls[0] for rank in range(2)]
    local = [[op.type for op in call.operations if hasattr(op, "sources")] for call in calls]
    assert local == [["reduce"], ["reduce", "copy"]]
    assert schedule.collectives[0].scratch_bytes == 4000
    check_plans(schedule)


def test_a_stored_schedule_of_format_1_keeps_its_meaning():
    schedule = swot.load_schedule(STORED / "format-1.json")
    swot.verify(schedule)
    assert schedule.digest == (STORED / "format-1.digest").read_text().strip()
    assert {flow.type for flow in schedule.flows} == {"trees", "routes", "sums"}
    check_plans(schedule)


def test_verifying_and_planning_load_no_solver():
    code = "import swot, sys; swot.verify, swot.shim_plan; sys.exit('ortools' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
