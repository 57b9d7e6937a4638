import json
import re

import pytest
from command_line import EXAMPLES, PAPER, output, swot
from service_process import Swot


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Swot(tmp_path_factory.mktemp("server"), "--solvers=1", api_keys="secret") as running:
        yield running


@pytest.fixture
def remote(server, monkeypatch):
    monkeypatch.setenv("SWOT_API_KEY", "secret")
    return "--server", server.url


@pytest.mark.parametrize(
    "command",
    [
        ("solve", EXAMPLES / "alltoallv.toml", "--json"),
        ("compare", PAPER, "--algorithm", "auto"),
        ("sweep", PAPER, "--vary", "switches=0..2", "--vary", "size=1MB,8MB", "-j", 1),
    ],
    ids=lambda command: command[0],
)
def test_a_server_gives_what_this_machine_gives(command, remote):
    assert output(*command, *remote) == output(*command)


def test_a_servers_verdict_sets_the_exit_code(remote, tmp_path):
    path = tmp_path / "s.json"
    assert re.search("Assumed .*dtype = float32", output("solve", PAPER, "-o", path, *remote))
    assert output("verify", path, *remote).startswith("valid")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"completion_time_us": 1000}))
    ran = swot("verify", path, *remote)
    assert ran.code == 1
    assert "invalid schedule" in ran.err


def test_a_wrong_key_is_an_error_not_a_traceback(remote, monkeypatch):
    monkeypatch.setenv("SWOT_API_KEY", "wrong")
    ran = swot("solve", PAPER, *remote)
    assert ran.code == 1
    assert "key" in ran.err


def test_a_stored_jobs_address_serves_as_its_schedule(remote, tmp_path):
    path = tmp_path / "s.json"
    address = output("solve", PAPER, "--store", "-o", path, *remote).strip()
    assert address.startswith(f"{remote[1]}/v1/jobs/")
    assert output("verify", address) == output("verify", path)
    assert output("export", "controller", address) == output("export", "controller", path)
    assert swot("verify", f"{remote[1]}/v1/jobs/none").code == 1
    assert "--server" in swot("solve", PAPER, "--store").err
