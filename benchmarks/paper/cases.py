"""The paper's experiments as jobs. README.md says where the figures come from."""

import csv
from dataclasses import dataclass
from pathlib import Path

from swot.models.job import Job


@dataclass(frozen=True)
class Case:
    kind: str
    algorithm: str
    nodes: int
    switches: int
    message_mb: float
    reconfiguration_us: float = 200

    @property
    def name(self) -> str:
        return (
            f"{self.kind} {self.algorithm} n={self.nodes} k={self.switches} "
            f"m={self.message_mb:g}MB {self.reconfiguration_us:g}us"
        )

    @property
    def size(self) -> int:
        """The buffer whose textbook steps are the paper's steps."""
        message = round(self.message_mb * 1e6)
        if self.algorithm == "pairwise":
            return round(message / (self.nodes - 1)) * self.nodes
        return 2 * message if self.algorithm == "bruck" else message

    def job(self, algorithm: str | None = None) -> Job:
        fabric = {
            "nodes": self.nodes,
            "switches": self.switches,
            "node_bandwidth": "800 Gbps",
            "reconfiguration": f"{self.reconfiguration_us} us",
            "latency": "20 us",
        }
        # The paper splits a message anywhere, so its elements are single bytes.
        collective = {"kind": self.kind, "size": self.size, "dtype": "uint8"}
        collective["algorithm"] = algorithm or self.algorithm
        return Job.model_validate({"fabric": fabric, "collectives": [collective]})


@dataclass(frozen=True)
class Figures:
    published_us: float | None = None
    rerun_us: float | None = None
    rerun_solve_s: float | None = None


def published() -> dict[Case, Figures]:
    with Path(__file__).with_name("published.csv").open() as file:
        _, *rows = csv.reader(file)
    return {
        Case(kind, algorithm, int(nodes), int(switches), float(message), float(delay)): Figures(
            *(float(figure) if figure else None for figure in figures)
        )
        for kind, algorithm, nodes, switches, message, delay, *figures in rows
    }
