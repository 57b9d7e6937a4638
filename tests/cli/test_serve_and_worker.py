import signal
import socket
import subprocess
import sys

import pytest
from dbos import DBOSClient
from service_process import Swot, is_alive, small_job

import swot
from swot.api.store.queue import QUEUE


def refusal(tmp_path, *arguments, **variables):
    environment = {"SWOT_DATABASE_URL": f"sqlite:///{tmp_path}/jobs.sqlite", **variables}
    command = [sys.executable, "-Pm", "swot", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert result.returncode and "Traceback" not in result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [
        (["serve", "--host", "0.0.0.0", "--port", "0"], {}, "set SWOT_API_KEYS"),
        (["serve"], {"SWOT_API_KEYS": " , "}, "holds no key"),
        (["serve"], {"SWOT_MAX_TIME_LIMIT": "60"}, "SWOT_MAX_TIME_LIMIT: a time needs a unit"),
        (["serve"], {"SWOT_ALLOWED_HOSTS": "https://swot.example"}, "without a scheme or a port"),
        (["worker", "--solvers", "0"], {}, "--solvers"),
        (["worker"], {"SWOT_DATABASE_URL": "jobs.db"}, "write it like sqlite:"),
    ],
)
def test_bad_settings_name_the_cause(tmp_path, arguments, variables, words):
    assert words in refusal(tmp_path, *arguments, **variables)


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"port {port}" in refusal(tmp_path, "serve", "--port", port)


def test_an_unreachable_database_is_named_without_its_password(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://ann:secret@127.0.0.1:{closed.getsockname()[1]}/swot"
        message = refusal(tmp_path, "worker", SWOT_DATABASE_URL=url)
    assert "cannot open postgresql" in message
    assert "secret" not in message


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "jobs.sqlite").write_text("notes\n" * 100)
    assert "not a database" in refusal(tmp_path, "worker")
    assert (tmp_path / "jobs.sqlite").read_text() == "notes\n" * 100


def test_a_server_without_a_worker_leaves_the_number_of_solvers_alone(tmp_path):
    with Swot(tmp_path, "--solvers=77", command="worker"), Swot(tmp_path, "--no-worker"):
        dbos = DBOSClient(system_database_url=f"sqlite:///{tmp_path}/jobs.sqlite")
        assert dbos.retrieve_queue(QUEUE).worker_concurrency == 77


def test_a_worker_solves_for_a_server_in_the_default_store_and_both_stop(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with Swot(tmp_path, "--no-worker", database_url="") as server, server.client() as client:
        job_id = client.submit(small_job()).id
        assert client.health().workers == 0
        with Swot(tmp_path, command="worker", database_url="") as worker:
            swot.verify(client.wait(job_id, timeout_s=60))
            children = server.children() + worker.children()
            server.process.send_signal(signal.SIGINT)
            worker.process.terminate()
            assert (server.process.wait(20), worker.process.wait(20)) == (130, 0)
    assert not any(map(is_alive, children))
    assert (tmp_path / "swot/jobs.sqlite").exists()
