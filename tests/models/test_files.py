import contextlib
import io
import json
import os
import random
import stat

import numpy as np
import pytest

from swot.models.errors import InputError
from swot.models.files import load, load_fabric, load_schedule, write
from swot.models.job import Job
from swot.models.storage import read_text, replacing

JOB = {
    "fabric": {"nodes": 10, "switches": 2, "bandwidth": "400G", "reconfiguration": "200 µs"},
    "collectives": [{"kind": "allreduce", "size": 1e6}],
    "solver": {"gap": 0.01},
}
TEXTS = {
    "json": json.dumps(JOB, indent=1),
    "yaml": """# a comment
fabric:
  nodes: 010
  switches: 2
  bandwidth: 400G
  reconfiguration: 200 µs
collectives:
  - {kind: allreduce, size: 1e6}
solver: {gap: 0.01}
""",
    "toml": """# a comment
[fabric]
nodes = 10
switches = 2
bandwidth = "400G"
reconfiguration = "200 µs"
[[collectives]]
kind = "allreduce"
size = 1_000_000
[solver]
gap = 0.01
""",
}
LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 12)
)


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize("syntax", TEXTS)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_each_syntax_gives_the_same_job(syntax, mark, newline, saved, monkeypatch):
    text = mark + TEXTS[syntax].replace("\n", newline)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    for path in (saved(f"job.{syntax.upper()}", text), saved("job", text), "-"):
        assert load(path) == Job.model_validate(JOB)


def test_yaml_may_merge_and_override_and_leaves_words_as_words(saved):
    collectives = "\n  - &one {kind: allreduce, size: 4, name: no}\n  - {<<: *one, size: 8}\n"
    text = f"fabric: {json.dumps(JOB['fabric'])}\ncollectives:{collectives}"
    read = load(saved("job.yaml", text)).collectives
    assert [(each.name, each.size) for each in read] == [("no", 4), ("no", 8)]


REFUSED = [
    ("a.json", '{"start": 1, "start": 2}', "'start' is given twice"),
    ("a.yaml", "fabric:\n  nodes: 4\n  nodes: 8", "line 3: the key 'nodes' is given twice"),
    ("a.toml", "start = 1\nstart = 2", "not valid TOML"),
    ("a.json", '{\n"fabric": {,}}', "line 2: is not valid JSON"),
    ("a.yaml", "fabric:\n\tnodes: 4", "line 2: is not valid YAML"),
    ("a.yaml", "fabric: \x00", "not valid YAML"),
    ("a.yaml", "a: 1\n---\nb: 2", "single document"),
    ("a.yaml", "a: *nowhere", "undefined alias"),
    ("a.yaml", "a: &a [*a]", "holds itself"),
    ("a.yaml", "? [1]\n: 2", "a key must be a plain word"),
    ("a.yaml", "fabric: !!python/name:builtins.print ''", "tags"),
    ("a.yaml", LAUGHS, "expands to more than the limit"),
    ("a.yaml", "[" * 40 + "]" * 40, "nested deeper"),
    ("a.yaml", "- " * 100_000, "nest"),
    ("a.json", "[" * 100_000, "nested too deeply"),
    ("a.toml", "a = " + "[" * 100_000, "nested too deeply"),
    ("a.yaml", "# nothing\n", "is empty"),
    ("a.json", "[1]", "must hold a job"),
    ("a.json", TEXTS["json"].encode("utf-16"), "save it as UTF-8"),
    ("a.yaml", TEXTS["yaml"].replace("400G", "400"), "fabric.bandwidth: a bandwidth needs a unit"),
]


@pytest.mark.parametrize(("name", "content", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_a_bad_file_is_refused_with_its_name_and_the_cause(name, content, cause, saved):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        load(saved(name, content))


def test_a_missing_or_oversized_file_is_refused(saved, tmp_path):
    with pytest.raises(InputError, match=r"gone\.yaml: No such file"):
        load(tmp_path / "gone.yaml")
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        read_text(saved("big", "x" * (2**20 + 1)), 2**20)


@pytest.mark.parametrize("syntax", TEXTS)
def test_a_mangled_file_is_refused_or_read_and_never_crashes(syntax, saved):
    generator, accepted, rounds = random.Random(2), 0, 400
    for _ in range(rounds):
        text = list(TEXTS[syntax])
        for _ in range(generator.randint(1, 3)):
            text[generator.randrange(len(text))] = generator.choice(
                [*"[]{}:,&*!<'\"#\n-=?|\\0", ""]
            )
        with contextlib.suppress(InputError):
            load(saved(f"job.{syntax}", "".join(text)))
            accepted += 1
    assert accepted < rounds / 2


def test_matrix_paths_are_relative_to_the_job_file(saved, tmp_path):
    saved("a.csv", "0,4\n8,0\n")
    np.save(tmp_path / "b.npy", np.array([[0, 12], [16, 0]]))
    collectives = [
        {"kind": "alltoallv", "groups": [[0, 1]], "matrix": "a.csv"},
        {"kind": "alltoallv", "groups": [[0, 1], [2, 3]], "matrices": ["b.npy", [[0, 4], [0, 0]]]},
    ]
    path = saved("job.json", json.dumps(JOB | {"collectives": collectives}))
    first, second = load(path).collectives
    assert first.matrix == ((0, 4), (8, 0))
    assert second.matrices == (((0, 12), (16, 0)), ((0, 4), (0, 0)))
    (tmp_path / "b.npy").unlink()
    with pytest.raises(InputError, match=r"collectives\[1\].matrices\[0\]: .*b.npy: No such file"):
        load(path)


def test_a_small_job_cannot_name_a_large_matrix_without_end(saved, tmp_path):
    np.save(tmp_path / "m.npy", np.zeros((1024, 1024), np.int8))
    collectives = [{"kind": "alltoallv", "matrix": "m.npy"}] * 1000
    with pytest.raises(InputError, match=r"collectives\[64\].matrix: .*limit"):
        load(saved("job.json", json.dumps(JOB | {"collectives": collectives})))


def test_a_fabric_is_read_alone_or_from_a_job(saved):
    alone = load_fabric(saved("fabric.json", json.dumps(JOB["fabric"])))
    assert alone == load_fabric(saved("job.yaml", TEXTS["yaml"])) == Job.model_validate(JOB).fabric


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXTS["json"], "is not a schedule; `swot solve"),
        (TEXTS["yaml"], "is not a schedule .Invalid JSON"),
        ('{"format": 2}', "has format 2, and this release reads format 1"),
        (json.dumps({"format": 1, "job": JOB}), "completion_time_us: is required"),
        (json.dumps({"job": JOB | {"collectives": [{"kind": "compute", "after": [0]}]}}), "after"),
        (json.dumps({"job": JOB, "completion_time_us": 1e308}), "completion_time_us: .* less"),
    ],
    ids=["job", "yaml", "later", "partial", "bad job", "late"],
)
def test_what_is_no_schedule_is_named(text, cause, saved):
    with pytest.raises(InputError, match=cause):
        load_schedule(saved("schedule.json", text))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(saved, tmp_path):
    path = saved("out.json", "old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_writing_keeps_links_modes_and_pipes(saved, tmp_path):
    path, link, pipe = saved("out.json", "old"), tmp_path / "link", tmp_path / "pipe"
    path.chmod(0o600)
    link.symlink_to(path)
    write(link, "new")
    assert link.is_symlink()
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write(pipe, "through")
    assert os.read(reader, 100) == b"through"
    os.close(reader)
