"""For quick switches: new circuits every round, each multiplying a block's holders by ports + 1."""

from collections.abc import Iterator
from functools import partial

from ....models.symmetry import Symmetry
from ..circuits import MOST_SLOTS, RELAYED, ROOTED, on_rounds
from ..design import Candidate, Design
from ..task import Task
from ..textbook import shifts


def propose(task: Task) -> Iterator[Candidate]:
    task = task.on([slot for slot in task.slots if slot.is_whole and not slot.duplex]).bundled(
        MOST_SLOTS
    )
    if task.listed or not task.slots:
        return
    ports = len(task.slots)
    # Half of the slots can send while the other half changes.
    for teams in (1, 2) if ports > 1 and task.kind not in RELAYED else (1,):
        distances = distances_of(task.positions, ports // teams)
        rounds = len(distances)
        if rounds < 2:
            continue
        if task.kind in ROOTED:
            sending_us = rounds * task.elements / task.rates.max()
        else:
            blocks = task.positions - 1
            if task.kind == "alltoall":
                blocks *= rounds * (1 - task.positions ** (-1 / rounds))
            sending_us = blocks * task.block / task.rates.sum() * teams
        waiting_us = max(0.0, task.dark_us - (teams - 1) * (task.latency_us + sending_us / rounds))
        took_us = rounds * task.latency_us + (rounds - 1) // teams * waiting_us + sending_us
        name = "dissemination" + " in turns" * (teams - 1)
        yield Candidate(name, task.passes * took_us, partial(_build, name, task, distances, teams))


def distances_of(positions: int, ports: int) -> list[list[int]]:
    """For each round, the shifts that extend a run of holders evenly over the ports."""
    rounds, end = [], positions
    while end > 1:
        run = -(-end // (ports + 1))
        rounds.append([-(-(end - run) * port // ports) for port in range(1, ports + 1)])
        end = run
    return rounds[::-1]


def _build(name: str, task: Task, distances: list[list[int]], teams: int) -> Design | None:
    rounds = [
        list(zip(task.slots[index % teams :: teams], shifts(task.positions, own), strict=False))
        for index, own in enumerate(distances)
    ]
    return on_rounds(name, task, Symmetry.of(task.positions), rounds)
