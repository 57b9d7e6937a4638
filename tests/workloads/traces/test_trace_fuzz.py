"""Damaged traces give a valid job or an InputError, and nothing else."""

import random
import re

import pytest
from trace_samples import EXAMPLES, Profiler, fabric

from swot.models.errors import InputError
from swot.models.job import Job
from swot.workloads.traces import import_trace

WORDS = [
    "0", "1", "2", "3", "17", "-1", "0.5", "1e999", "NaN", "9" * 30, "null", "true", "[]", "{}",
    '""', '"[3, 3]"', '"send"', '"recv"', '"all_to_allv"', '"gather"', "Send", "Recv", "0xb0",
    "NONE", "\x00", "",
]  # fmt: skip


def damaged(text, rng):
    for _ in range(rng.randint(1, 3)):
        lines = text.splitlines(keepends=True) or [""]
        tokens = list(re.finditer(r'"[^"\n]*"|[\w.]+', text))
        if rng.random() < 0.75 and tokens:
            token = rng.choice(tokens)
            text = text[: token.start()] + rng.choice(WORDS) + text[token.end() :]
        else:
            lines[rng.randrange(len(lines))] = rng.choice(["", rng.choice(lines)])
            text = "".join(lines)
    return text


def accepted(path):
    try:
        imported = import_trace(path, fabric(16))
    except InputError:
        return False
    assert len(Job.model_validate_json(imported.to_json()).collectives) > 0
    return True


@pytest.mark.parametrize("name", ["pytorch.json", "nccl.log", "aicb.txt", "instance.toml"])
def test_a_damaged_file(tmp_path, name):
    rng, text, outcomes = random.Random(1), (EXAMPLES / name).read_text(), set()
    for _ in range(300):
        (tmp_path / name).write_text(damaged(text, rng))
        outcomes.add(accepted(tmp_path / name))
    assert outcomes == {True, False}


def test_a_folder_with_one_damaged_rank(tmp_path):
    rng, outcomes = random.Random(2), set()
    for rank in (1, 0):
        trace = Profiler(rank, 2).compute(90).call("allreduce", 8, [0, 1], blocks=False).compute(50)
        trace.call("all_to_allv", 8, [0, 1], **{"In split size": "[1, 3]"})
        path = trace.call(("send", "recv")[rank], 4, [0, 1], Rank=1 - rank).save(tmp_path)
    text = path.read_text()
    for _ in range(300):
        path.write_text(damaged(text, rng))
        outcomes.add(accepted(tmp_path))
    assert outcomes == {True, False}


def test_deep_nesting_is_refused(tmp_path):
    (tmp_path / "deep.json").write_text('{"traceEvents": ' + "[" * 100_000)
    assert not accepted(tmp_path / "deep.json")
