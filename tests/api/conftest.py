import pytest
from service_process import Postgres, Swot


@pytest.fixture(scope="session")
def postgres():
    if not Postgres.programs():
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/jobs.sqlite"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """With default settings."""
    with Swot(tmp_path_factory.mktemp("server"), "--solvers=2") as running:
        yield running


@pytest.fixture
def client(server):
    with server.client() as connected:
        yield connected


@pytest.fixture
def http(server):
    with server.http() as connected:
        yield connected


@pytest.fixture(scope="session")
def strict_server(tmp_path_factory):
    """With keys and low limits. Each test uses a key of its own."""
    settings = {
        "api_keys": "ann, bob,full,fast,slow,page,big",
        "max_queued": 3,
        "max_requests_per_second": 50,
        "max_request_time": "5 s",
        "max_job_size": "1 MiB",
        "max_schedule_size": "2 MiB",
        "max_sweep_points": 20,
        "allowed_hosts": "swot.example",
    }
    with Swot(tmp_path_factory.mktemp("strict"), "--solvers=1", **settings) as running:
        yield running
