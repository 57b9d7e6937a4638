"""The service's failure drills at full length. Needs the `test` extra and PostgreSQL's programs."""

import argparse
import random
import tempfile

from tests.service_process import Postgres, fuzz, kill_under_load

from .measuring import print_table


def drill(name: str, database_url: str | None, rounds: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        url = database_url or f"sqlite:///{folder}/jobs.sqlite"
        return [name, rounds, *kill_under_load(folder, url, rounds, random.Random(20))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20, help="of kill -9, on each store")
    parser.add_argument("--examples", type=int, default=100, help="of schemathesis, on each route")
    options = parser.parse_args()
    if options.rounds:
        with Postgres() as postgres:
            stores = {"SQLite": None, "PostgreSQL": postgres.new_database()}
            print_table(
                "kill -9 under load: each job has one verified result, and no solver is left",
                ["Store", "Kills", "Jobs accepted and finished", "Of those, started again"],
                (drill(name, url, options.rounds) for name, url in stores.items()),
            )
    if options.examples:
        with tempfile.TemporaryDirectory() as folder:
            print(fuzz(folder, options.examples, "examples,coverage,fuzzing,stateful"))


if __name__ == "__main__":
    main()
