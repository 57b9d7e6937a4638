"""The example jobs solve, and the job reference agrees with the readers."""

import re

import pytest
from command_line import EXAMPLES

from swot import Collective, Fabric, Job, load, solve
from swot.models.documents import parse_document
from swot.models.fabric import SwitchEntry
from swot.models.quantities import parse_bandwidth, parse_size, parse_time

JOB_PAGE = (EXAMPLES.parent / "docs" / "job.md").read_text(encoding="utf-8")
JOBS = sorted(path for path in EXAMPLES.iterdir() if path.suffix in (".yaml", ".json", ".toml"))
PARSERS = {"Size": parse_size, "Time": parse_time, "Bandwidth": parse_bandwidth}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


@pytest.mark.parametrize("path", JOBS, ids=lambda path: path.name)
def test_every_example_solves(path):
    schedule = solve(load(path))
    assert 0 < schedule.lower_bound_us <= schedule.completion_time_us * (1 + 1e-9)


def test_the_references_jobs_solve():
    jobs = [Job.model_validate(parse_document(text)) for text in blocks(JOB_PAGE, "yaml")]
    assert [bool(solve(job).steps) for job in jobs] == [True, True]


@pytest.mark.parametrize("model", [Job, Fabric, SwitchEntry, Collective])
def test_the_reference_names_every_field(model):
    assert [name for name in model.model_fields if not re.search(f"`{name}[`.]", JOB_PAGE)] == []


def test_quantities_are_read_as_the_reference_says():
    rows = re.findall(r"^\| (Size|Time|Bandwidth) \| (.*) \| (.*) \|$", JOB_PAGE, re.MULTILINE)
    assert len(rows) > 10
    for quantity, spellings, meaning in rows:
        parse = PARSERS[quantity]
        for typed in re.findall("`(.*?)`", spellings):
            if meaning[0].isdigit():
                assert parse(typed) == parse(meaning)
            else:
                with pytest.raises(ValueError):
                    parse(typed)
