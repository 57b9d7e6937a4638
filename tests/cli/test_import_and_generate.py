import gzip
import io
import re
import shutil

import pytest
from trace_samples import EXAMPLES, kinds

from swot.cli.main import run
from swot.models.job import Job

FABRIC = ["--fabric", str(EXAMPLES / "fabric.yaml")]


def test_the_job_goes_to_stdout_and_the_notes_to_stderr(capsys):
    assert run(["import", str(EXAMPLES / "aicb.txt"), *FABRIC]) == 0
    out, err = capsys.readouterr()
    assert kinds(Job.model_validate_json(out)) == {"allreduce": 4, "alltoall": 4}
    assert err.startswith("4 allreduce, 4 alltoall on 16 nodes\nleft out: ")


def test_a_packed_trace_may_come_on_standard_input(capsys, monkeypatch):
    packed = gzip.compress((EXAMPLES / "instance.toml").read_bytes().replace(b"\n", b"\r"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(packed))))
    assert run(["import", "-"]) == 0
    assert Job.model_validate_json(capsys.readouterr().out).collectives[0].size == 32_000_000


def test_an_instance_needs_no_fabric(capsys):
    assert run(["import", str(EXAMPLES / "instance.toml")]) == 0
    out, err = capsys.readouterr()
    assert Job.model_validate_json(out).fabric.bandwidth == 50_000
    assert "differs: " in err


def test_a_file_that_is_no_trace_exits_2(capsys):
    assert run(["import", str(EXAMPLES / "fabric.yaml"), *FABRIC]) == 2
    assert "holds no trace" in capsys.readouterr().err


def test_the_trace_is_never_overwritten(tmp_path):
    trace = shutil.copy(EXAMPLES / "aicb.txt", tmp_path)
    assert run(["import", trace, *FABRIC, "-o", trace]) == 2
    assert (tmp_path / "aicb.txt").read_text() == (EXAMPLES / "aicb.txt").read_text()


def test_generate_saves_a_job_and_tells_its_defaults(tmp_path, capsys):
    flags = ["--layers", "2", "--hidden", "512", "--tp", "4", "--sequence-parallel"]
    assert run(["generate", *FABRIC, *flags, "-o", str(tmp_path / "job.json")]) == 0
    job = Job.model_validate_json((tmp_path / "job.json").read_text())
    assert kinds(job) == {"allgather": 8, "reduce_scatter": 8, "allreduce": 3}
    assert "dp 4" in capsys.readouterr().err


def test_the_version_is_shown(capsys):
    with pytest.raises(SystemExit):
        run(["--version"])
    assert re.fullmatch(r"swot \d+\.\d+\S*\n", capsys.readouterr().out)


def test_generate_names_a_bad_flag(capsys):
    assert run(["generate", *FABRIC, "--layers", "two", "--hidden", "512"]) == 2
    assert "layers: " in capsys.readouterr().err
