"""The processes that share a store. Each holds a lease, and counts as dead once that has ended."""

from .database import Database


def renew_lease(
    database: Database, process_id: str, lease_s: float, *, solves: bool
) -> dict[str, bool]:
    """Returns the live processes, and whether each solves jobs."""
    with database.writing() as session:
        session.lock("processes")
        session.run(f"DELETE FROM swot_processes WHERE alive_until < {database.clock}")
        session.run(
            f"INSERT INTO swot_processes VALUES (:id, :solves, {database.clock} + :lease) "
            "ON CONFLICT (id) DO UPDATE SET alive_until = excluded.alive_until",
            id=process_id,
            solves=solves,
            lease=lease_s,
        )
        return {row.id: bool(row.solves) for row in session.run("SELECT * FROM swot_processes")}


def end_lease(database: Database, process_id: str) -> None:
    with database.writing() as session:
        session.run("DELETE FROM swot_processes WHERE id = :id", id=process_id)
