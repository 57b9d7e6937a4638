"""Real `swot serve`, `swot worker` and PostgreSQL processes, for tests and benchmarks."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import Event

import httpx
import psutil

from swot.api.client import Client
from swot.optimizer.verifier import verify

_serial = count(1)


def small_job(**collective):
    """Each call gives a job that no store has seen, unless a size is given."""
    size = 32_000_000 + 32 * next(_serial)
    return {
        "fabric": {"nodes": 8, "switches": 2, "bandwidth": "400 Gbps", "reconfiguration": "200 us"},
        "collectives": [
            {"kind": "allreduce", "size": size, "algorithm": "halving_doubling", **collective}
        ],
    }


def long_job(seconds=120):
    """Too hard to prove optimal, so that it keeps a core busy until its time limit."""
    job = small_job(size=128_000_000 + 1024 * next(_serial))
    job["fabric"] |= {"nodes": 256, "switches": 8, "bandwidth": "100 Gbps"}
    return job | {"solver": {"time_limit": f"{seconds} s", "gap": 0}}


def until(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.01)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def cpu_seconds_until_dead(process):
    """Unlike time by the clock, this does not grow when the machine is busy."""
    first = last = process.cpu_times().user
    with suppress(psutil.NoSuchProcess):
        while is_alive(process) and last < first + 10:
            last = process.cpu_times().user
            time.sleep(0.01)
    return last - first


class Swot:
    """One `swot serve` or `swot worker`. Keywords become SWOT_ variables."""

    def __init__(self, folder, *arguments, command="serve", port=0, **settings):
        settings.setdefault("database_url", f"sqlite:///{folder}/jobs.sqlite")
        inherited = {name: v for name, v in os.environ.items() if not name.startswith("SWOT_")}
        own = {f"SWOT_{name.upper()}": str(value) for name, value in settings.items()}
        where = ["--port", str(port)] if command == "serve" else []
        self.log = Path(folder) / f"{command}-{next(_serial)}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-Pm", "swot", command, *where, *arguments],
                env=inherited | own,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        greeting = self.process.stdout.readline()
        assert greeting, self.log.read_text()
        self.url = greeting.split()[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def client(self, key=None, **options):
        return Client(self.url, key, **options)

    def http(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=90)

    def events(self):
        lines = self.log.read_text().splitlines()
        return [json.loads(line) for line in lines if line.startswith("{")]

    def children(self):
        return [c for c in psutil.Process(self.process.pid).children(recursive=True) if is_alive(c)]

    def solving(self):
        """The children that used the CPU in the last moment, busiest first."""
        before = {child: child.cpu_times().user for child in self.children()}
        time.sleep(0.3)
        used = {c: c.cpu_times().user - then for c, then in before.items() if is_alive(c)}
        return [child for child in sorted(used, key=used.get, reverse=True) if used[child]]

    def only_solver(self):
        """The child that is still at work once the others have warmed up."""
        seen = []

        def settled():
            seen.append(self.solving())
            return len(seen[-1]) == 1 and seen[-3:] == [seen[-1]] * 3 and seen[-1][0]

        return until(settled)

    def kill(self):
        """kill -9, of this process alone. Returns the children that it had."""
        children = self.children() if self.process.poll() is None else []
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        return children


class Postgres:
    """A server of its own, in a temporary folder."""

    @staticmethod
    def programs():
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        found = debian[-1] if debian else shutil.which("initdb")
        return Path(found).resolve().parent if found else None

    def __init__(self):
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self._folder, self._port = tempfile.mkdtemp(prefix="swot-postgres-"), free_port()
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-D", "data", "--username=swot", "--auth=trust", "--no-sync", "-EUTF8")
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(subprocess.CalledProcessError):
            self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "-D", "data", "--wait", "-l", "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-D", "data", "--mode=immediate")

    def new_database(self):
        name = f"swot{next(_serial)}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self._port), "-U", "swot", name)
        return f"postgresql://swot@127.0.0.1:{self._port}/{name}"

    def _run(self, program, *arguments):
        command = [self.programs() / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)


def kill_under_load(folder, database_url, rounds, random):
    """Submit jobs without pause, kill -9 the server again and again, then account for every job.

    Returns the number of jobs accepted, and of those that had to be started more than once.
    """
    settings = {"database_url": database_url, "takeover_time": "2 s", "port": free_port()}
    url, accepted, done = f"http://127.0.0.1:{settings['port']}", {}, Event()

    def submit_steadily():
        """As a careful caller does: the same key until there is an answer."""
        with httpx.Client(base_url=url, timeout=60) as http:
            while not done.is_set():
                job = long_job(0.6) if random.random() < 0.1 else small_job()
                key = {"Idempotency-Key": str(next(_serial))}
                while True:
                    with suppress(httpx.TransportError):
                        response = http.post("/v1/jobs", json=job, headers=key)
                        assert response.status_code == 202, response.text
                        accepted[response.json()["id"]] = job
                        break
                    time.sleep(0.05)
                time.sleep(0.1)

    with ThreadPoolExecutor() as threads:
        submitters = [threads.submit(submit_steadily) for _ in range(2)]
        try:
            for turn in range(rounds):
                with Swot(folder, "--solvers=2", **settings) as server, server.client() as client:
                    enough = len(accepted) + 2
                    until(lambda enough=enough: len(accepted) >= enough)
                    if turn % 2 == 0:  # in full swing; on other turns it may still be starting
                        until(lambda own=server: "job finished" in own.log.read_text())
                    time.sleep(random.uniform(0, 1.2))
                    until(lambda: client.jobs(state="running").jobs)
                    children = server.kill()
                until(lambda orphans=children: not any(map(is_alive, orphans)), seconds=5)
        finally:
            done.set()
            server = Swot(folder, "--solvers=2", **settings)
        with server, server.client() as client:
            for submitter in submitters:
                submitter.result()
            for job_id, job in accepted.items():
                schedule = client.wait(job_id, timeout_s=300)
                verify(schedule)
                assert schedule.job.collectives[0].size == job["collectives"][0]["size"]
                assert schedule.digest == client.status(job_id).best.digest
            page = client.jobs(limit=1000)
            stored = list(page.jobs)
            while page.next:
                page = client.jobs(limit=1000, before=page.next)
                stored += page.jobs
    assert sorted(job.id for job in stored) == sorted(accepted), "a job was lost or doubled"
    return len(accepted), sum(job.attempts > 1 for job in stored)


def fuzz(folder, examples, phases):
    """schemathesis's report. Half of its ids name a real job or sweep, to get past the 404."""
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,"
    checks += "response_headers_conformance,response_schema_conformance,ignored_auth"
    with Swot(folder, api_keys="fuzz", max_time_limit="1 s") as server:
        client = server.client("fuzz")
        job_id = client.submit(small_job()).id
        sweep_id = client.sweep({"job": small_job(), "vary": {"switches": [0, 2]}}).id
        config = Path(folder) / "schemathesis.toml"
        config.write_text(
            '[parameters]\n"query.wait" = 0\n'
            + "".join(
                f'[[operations]]\ninclude-path-regex = "^/v1/{kind}/.*/"\n'
                f'parameters = {{ "path.id" = "{known}" }}\n'
                for kind, known in (("jobs", job_id), ("sweeps", sweep_id))
            )
        )
        command = [sys.executable, "-m", "schemathesis.cli", f"--config-file={config}", "run"]
        options = [f"--checks={checks}", f"--max-examples={examples}", f"--phases={phases}"]
        options += ["--seed=1", "--suppress-health-check=all", "-HAuthorization: Bearer fuzz"]
        command += [f"{server.url}/openapi.json", *options]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        assert not [event for event in server.events() if event["level"] == "error"]
    return result.stdout
