import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from dbos import DBOSClient
from service_process import Swot

import swot
from swot.api.engine.engine import running_engine
from swot.api.problems import Refusal
from swot.api.replies import Best
from swot.api.settings import Settings
from swot.api.store.database import Database, StoreUnavailableError
from swot.api.store.jobs import Jobs
from swot.api.store.migrations import MIGRATIONS, migrate
from swot.api.store.queue import NAME, Queue
from swot.api.store.rows import NewJob, NewSweep, Result
from swot.api.store.runs import Runs
from swot.api.store.sweeps import Sweeps

JOB = NewJob(text="{}", fingerprint="f", title="a job")
ADD_A_COLUMN = "ALTER TABLE swot_jobs ADD COLUMN colour TEXT DEFAULT 'red'"


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as opened:
        migrate(opened)
        yield opened


@pytest.fixture
def jobs(database):
    return Jobs(database, Queue(database), max_queued=10)


def result(time_us, bound_us=0):
    times = {"completion_time_us": time_us, "lower_bound_us": bound_us}
    figures = dict.fromkeys(Best.model_fields, 0) | times
    words = {"status": "feasible", "algorithm": "ring", "digest": str(time_us)}
    return Result(Best.model_validate(figures | words), gzip.compress(b"%d" % time_us, mtime=0))


def test_migrations_apply_wholly_or_not_at_all_and_never_backwards(database, jobs):
    job_id = jobs.add("ann", JOB, None).id
    with pytest.raises(StoreUnavailableError):
        migrate(database, [*MIGRATIONS, [ADD_A_COLUMN], ["this is no SQL"]])
    migrate(database)
    for _ in range(2):
        migrate(database, [*MIGRATIONS, [ADD_A_COLUMN]])
    with database.reading() as session:
        assert session.run("SELECT id, colour FROM swot_jobs").all() == [(job_id, "red")]
    with pytest.raises(swot.InputError, match="later release"):
        migrate(database)


def test_two_runs_of_one_job_give_one_result_and_never_a_worse_one(database, jobs):
    job_id, runs = jobs.add("ann", JOB, None).id, Runs(database)
    assert [runs.start(job_id).attempt for _ in range(2)] == [1, 2]
    runs.improve(job_id, result(10))
    runs.improve(job_id, result(12))
    runs.finish(job_id, result(11))
    runs.finish(job_id, result(5))
    runs.finish(job_id, Refusal("crashed", "late").problem)
    runs.put_back(job_id)
    assert runs.start(job_id) is None
    assert jobs.cancel("ann", job_id).error is None
    assert jobs.result("ann", job_id) == ("succeeded", result(10))


def test_a_job_that_starts_again_keeps_its_bound_and_takes_no_worse_result(database, jobs):
    (job_id, equal_id), runs = (jobs.add("ann", JOB, None).id for _ in range(2)), Runs(database)
    runs.start(job_id)
    runs.improve(job_id, result(10, bound_us=9))
    runs.put_back(job_id)
    runs.start(equal_id)
    runs.finish(equal_id, result(12))
    assert runs.start(job_id)
    runs.finish(job_id, result(10, bound_us=5))
    assert jobs.result("ann", job_id) == ("succeeded", result(10, bound_us=9))


def test_cancelled_and_deleted_jobs_leave_the_queue(database, jobs):
    """Or the next job would wait until a worker had looked at each of them."""
    sweeps = Sweeps(database, jobs)
    for end in (sweeps.cancel, sweeps.delete):
        end("ann", sweeps.add("ann", NewSweep("{}", "s", None, [JOB] * 3), None).id)
    for end in (jobs.cancel, jobs.delete):
        end("ann", jobs.add("ann", JOB, None).id)
    wanted = jobs.add("ann", JOB, None).id
    with pytest.raises(Refusal, match="no job"):
        jobs.cancel("bob", wanted)
    queue = DBOSClient(system_database_engine=database.engine, application_name=NAME)
    queued = queue.list_queued_workflows(load_input=False)
    assert [workflow.workflow_id for workflow in queued] == [wanted]
    Queue(database).forget_finished()
    assert len(queue.list_workflows(load_input=False, load_output=False)) == 1


def test_a_queued_job_takes_the_result_of_an_equal_one_that_ends_first(database, jobs):
    sweeps, runs = Sweeps(database, jobs), Runs(database)
    sweep = sweeps.add("ann", NewSweep("{}", "s", None, [JOB] * 3), "key")
    first, second, _ = (point.id for point in sweep.points)
    runs.start(first)
    runs.finish(first, result(7))
    assert runs.start(second) is None
    assert jobs.result("ann", second) == ("succeeded", result(7))
    status = sweeps.cancel("ann", sweep.id)
    assert [point.state for point in status.points] == ["succeeded", "succeeded", "cancelled"]
    assert sweeps.progress("ann", sweep.id) == (True, status.revision)
    assert sweeps.add("ann", NewSweep("{}", "s", None, [JOB]), "key") == status
    sweeps.delete("ann", sweep.id)
    with database.reading() as session:
        for table in ("swot_jobs", "swot_inputs", "swot_schedules"):
            assert not session.run(f"SELECT * FROM {table}").all()


def test_a_store_of_version_1_opens_and_its_unfinished_jobs_are_solved(tmp_path):
    """The dump is of a killed server. Never regenerate it: add one for each version."""
    dump = gzip.decompress((Path(__file__).parent / "store_version_1.sql.gz").read_bytes())
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as connection:
        connection.executescript(dump.decode())
    with Swot(tmp_path) as server, server.client() as client:
        jobs = client.jobs().jobs
        assert len(jobs) == 5
        [failed] = [job for job in jobs if job.error]
        for job in {job.id for job in jobs} - {failed.id}:
            schedule = client.wait(job, timeout_s=60)
            swot.verify(schedule)
            assert client.shim_plan(job, 0).digest == schedule.digest
        assert len(client.wait_for_sweep(failed.sweep).points) == 2


def test_a_role_that_may_not_make_the_queues_schema_is_told_so(postgres):
    url = postgres.new_database()
    with closing(Database(url)) as database, database.writing() as session:
        session.run("CREATE ROLE guest LOGIN; GRANT ALL ON SCHEMA public TO guest")
    settings = Settings(database_url=url.replace("swot@", "guest@"))
    with pytest.raises(swot.SwotError, match="permission denied"), running_engine(settings):
        pass


def test_a_new_store_is_private(tmp_path):
    Database(f"sqlite:///{tmp_path}/new/jobs.sqlite").close()
    assert (tmp_path / "new/jobs.sqlite").stat().st_mode & 0o077 == 0
