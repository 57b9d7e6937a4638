"""The DBOS queue that hands each stored job to a worker. A workflow has the id of its job."""

from contextlib import suppress

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, error

from .database import Database, Session

NAME = "swot"
QUEUE = "jobs"
WORKFLOW = "solve"
# Fixed, so that any release takes up the jobs that another has queued.
WORKFLOW_VERSION = "1"
SERIALIZER = DBOSPortableJSONSerializer()

_POLL_S = 0.25
_BATCH = 500


class Queue:
    def __init__(self, database: Database, solvers: int | None = None) -> None:
        """`solvers`, if given, sets how many jobs each process on this database takes at once."""
        DBOS.migrate(database.url.render_as_string(hide_password=False))
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=SERIALIZER,
            application_name=NAME,
            retry_connection_errors=False,
        )
        columns, schema = ("workflow_uuid", "status"), None if database.embedded else "dbos"
        self._workflows = sa.table("workflow_status", *map(sa.column, columns), schema=schema)
        at_once = solvers or 1
        self._client.register_queue(
            QUEUE,
            worker_concurrency=at_once,
            # A partition for each owner, drawn at random, so that no backlog holds up other keys.
            partition_worker_concurrency=at_once,
            polling_interval_sec=_POLL_S,
            on_conflict="always_update" if solvers else "never_update",
        )

    def put(self, session: Session, job_id: str, owner: str, *, urgent: bool) -> None:
        """In the job's own transaction, so that neither is stored without the other."""
        options: EnqueueOptions = {
            "queue_name": QUEUE,
            "workflow_name": WORKFLOW,
            "workflow_id": job_id,
            "app_version": WORKFLOW_VERSION,
            "queue_partition_key": owner,
            "priority": 1 if urgent else 2,
        }
        self._client.enqueue_in_transaction(session.connection, options, job_id)
        session.changed.add(QUEUE)

    def taken(self) -> dict[str, str | None]:
        """The process that holds each job."""
        return self._holders(["PENDING"])

    def put_back(self, job_id: str) -> None:
        with suppress(error.DBOSNonExistentWorkflowError):  # it has just ended, and been forgotten
            self._client.resume_workflows([job_id], queue_name=QUEUE)

    def withdraw(self, session: Session, job_ids: list[str]) -> None:
        """Those that no worker has taken. DBOS's own calls would also upset the ones in hand."""
        table = self._workflows
        waiting = (table.c.status == "ENQUEUED") & table.c.workflow_uuid.in_(job_ids)
        session.connection.execute(sa.update(table).where(waiting).values(status="CANCELLED"))

    def forget_finished(self) -> None:
        if finished := self._holders(["SUCCESS", "CANCELLED"], _BATCH):
            self._client.delete_workflows(list(finished))

    def _holders(self, status: list[str], limit: int | None = None) -> dict[str, str | None]:
        workflows = self._client.list_workflows(
            status=status, name=WORKFLOW, limit=limit, load_input=False, load_output=False
        )
        return {workflow.workflow_id: workflow.executor_id for workflow in workflows}
