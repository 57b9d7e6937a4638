"""Running `swot` in this process, for the tests of its commands."""

import contextlib
import io
from pathlib import Path
from typing import NamedTuple

from swot.cli.main import run

EXAMPLES = Path(__file__).parent.parent / "examples"
PAPER = EXAMPLES / "paper.yaml"


class Ran(NamedTuple):
    code: int
    out: str
    err: str


def swot(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = run([str(argument) for argument in arguments])
    out.seek(0)
    return Ran(code, out.read(), err.getvalue())


def output(*arguments):
    """What a command that must succeed prints."""
    ran = swot(*arguments)
    assert ran.code == 0, ran.err
    return ran.out


def refusal(*arguments):
    ran = swot(*arguments)
    assert ran.code == 2, ran
    return ran.err
