"""Every `sh` and `python` block of the README and the docs runs, each page's in order."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import EXAMPLES, output
from service_process import Swot

ROOT = EXAMPLES.parent
ADDRESS = "http://127.0.0.1:8000"  # stands for the test's own server
# A block that matches is only parsed.
NOT_RUN = {
    r"docker |buildah ": "needs a container engine",
    r"swot controller .*--listen|db\.example": "needs real switches or another machine",
    r"ibm-granite": "downloads a model",
    r"train_one_step|init_process_group|swot\.mpi\.world": "is part of the reader's own program",
    r"SWOT_RECORD=": "is run by tests/runtime/test_torch_backend.py",
    r"train\.py|program\.py": "names the reader's own program",
    r"python -m benchmarks\.": "is a benchmark",
}
# These lines install and start what the test already has.
SET_UP = re.compile(
    r"^(\S*pip install|uv |git clone|cd |make\b|\.ci/run|python3? -m venv|(source|\.) |swot serve)"
    r".*\n",
    re.MULTILINE,
)
EXTRAS = {r"\b(pacer|dgt)\b": ("pymetis", "mtkahypar", "pandas"), r"torchrun ": ("torch",)}


def blocks(page):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in ("sh", "python")]


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if blocks(page)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Swot(tmp_path_factory.mktemp("server"), "--solvers=1") as running:
        yield running


def run_shell(code):
    """Plain swot commands run in this process, which saves starting Python for each."""
    lines = SET_UP.sub("", code).replace("\\\n", " ").strip().splitlines()
    if all(re.fullmatch(r"swot (?!emulate)[^|<>$&;`]*", line) for line in lines):
        for line in lines:
            output(*shlex.split(line, comments=True)[1:])
        return
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-euo", "pipefail", "-c", "\n".join(lines)]
    ran = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert ran.returncode == 0, f"{code}\n{ran.stderr}"
    assert "urn:swot:problem" not in ran.stdout, ran.stdout  # curl exits with 0 on these


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_pages_examples_run(page, server, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in blocks(page):
        if any(re.search(pattern, code) for pattern in NOT_RUN):
            if language == "python":
                compile(code, page.name, "exec")
            else:
                subprocess.run(["bash", "-nc", code], check=True)
            continue
        for pattern, modules in EXTRAS.items():
            for module in modules if re.search(pattern, code) else ():
                pytest.importorskip(module)
        code = code.replace(ADDRESS, server.url)
        # At its own time scale, an emulation takes the longer the busier the machine is.
        code = re.sub(r"(?m)^swot emulate \S+$", r"\g<0> --time-scale 0", code)
        elsewhere = re.findall(
            r"https?://|Client\(\)", SET_UP.sub("", code).replace(server.url, "")
        )
        assert not elsewhere, f"an example may reach only {ADDRESS}:\n{code}"
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            run_shell(code)


def test_every_exemption_is_needed():
    code = [code for page in PAGES for _, code in blocks(page)]
    assert [each for each in NOT_RUN if not any(re.search(each, text) for text in code)] == []
