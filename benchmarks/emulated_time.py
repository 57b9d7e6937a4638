"""Emulated time beside the prediction, and the gain over the strawman as measured.

The strawman is built here from the schedule's own steps, and runs on the same emulated fabric.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np

import swot
from swot.models.schedule import Event, Reconfigure, Schedule, Timeline, Transmit
from swot.runtime.emulator.emulate import emulate

from .measuring import print_machine, print_table

FABRIC = {"nodes": 8, "switches": 2, "bandwidth": "50 GB/s", "reconfiguration": "200 us"}
ROUTING = (4 * np.random.default_rng(0).integers(0, 500_000, (6, 6))).tolist()
STAGES = [[0, 1, 2], [3, 4, 5]]
CASES: dict[str, tuple[dict[str, Any], list[dict[str, Any]]]] = {
    "halving-doubling allreduce": (
        {},
        [{"kind": "allreduce", "size": "32 MB", "algorithm": "halving_doubling"}],
    ),
    "pairwise alltoall": ({}, [{"kind": "alltoall", "size": "32 MB", "algorithm": "pairwise"}]),
    "pairwise alltoall, a switch for each peer": (
        {"nodes": 4, "switches": 3},
        [{"kind": "alltoall", "size": "8 MB", "algorithm": "pairwise"}],
    ),
    "Bruck alltoall": (
        {"switches": 4},
        [{"kind": "alltoall", "size": "16 MB", "algorithm": "bruck"}],
    ),
    "ring allgather": ({"nodes": 5}, [{"kind": "allgather", "size": "10 MB", "algorithm": "ring"}]),
    "auto allreduce": ({"nodes": 7, "switches": 3}, [{"kind": "allreduce", "size": "8 MB"}]),
    "auto alltoall": ({"reconfiguration": "10 us"}, [{"kind": "alltoall", "size": "8 MB"}]),
    "auto broadcast": ({"nodes": 6}, [{"kind": "broadcast", "size": "8 MB"}]),
    "auto alltoallv": (
        {"nodes": 6, "reconfiguration": "20 us"},
        [{"kind": "alltoallv", "matrix": ROUTING}],
    ),
    "two pipeline stages": (
        {"nodes": 6},
        [
            {"kind": "allgather", "size": "6 MB", "groups": STAGES[:1]},
            {"kind": "sendrecv", "size": "2 MB", "pairs": [[0, 3]], "delay": "100 us"},
            {"kind": "reduce_scatter", "size": "6 MB", "groups": STAGES[1:]},
            {"kind": "allreduce", "size": "4 MB", "delay": "300 us"},
        ],
    ),
}


def strawman_of(schedule: Schedule) -> Schedule:
    """For a chain on equal switches: every step split evenly, and all switches changed together."""
    switches = schedule.job.fabric.switch_list
    element, first = schedule.job.collectives[0].element_bytes, schedule.steps[0].circuit
    events: list[list[Event]] = [[] for _ in switches]
    now_us, held = 0.0, first
    for index, step in enumerate(schedule.steps):
        if step.circuit != held:
            lit_us, held = now_us + switches[0].dark_us, step.circuit
            for own in events:
                own.append(Reconfigure(circuit=held, start_us=now_us, end_us=lit_us))
            now_us = lit_us
        edges = np.linspace(0, step.bytes // element, len(switches) + 1).astype(int) * element
        for own, size in zip(events, np.diff(edges).tolist(), strict=True):
            end_us = now_us + switches[0].latency_us + size / switches[0].bytes_per_us
            own.append(Transmit(step=index, bytes=size, start_us=now_us, end_us=end_us))
        now_us = max(own[-1].end_us for own in events)
    changed = {
        "switches": [Timeline(initial=first, events=tuple(own)) for own in events],
        "collectives": [schedule.collectives[0].model_copy(update={"end_us": now_us})],
        "completion_time_us": now_us,
        "exposed_us": now_us,
        "status": "feasible",
    }
    strawman = Schedule(
        **{name: getattr(schedule, name) for name in Schedule.model_fields} | changed
    )
    swot.verify(strawman)
    return strawman


def rows(wanted: str) -> Iterator[list[object]]:
    for name, (fabric, collectives) in CASES.items():
        if wanted not in name:
            continue
        job = swot.Job.model_validate({"fabric": FABRIC | fabric, "collectives": collectives})
        schedule = swot.solve(job)
        result = emulate(schedule)
        assert result.passed and result.measured_us, result
        gains = ["", ""]
        if "algorithm" in collectives[0]:
            strawman = emulate(strawman_of(schedule), time_scale=result.time_scale)
            assert strawman.passed and strawman.measured_us, strawman
            gains = [
                f"{strawman.predicted_us / result.predicted_us:.2f}x",
                f"{strawman.measured_us / result.measured_us:.2f}x",
            ]
        yield [
            f"{name}, {job.fabric.nodes} nodes",
            f"{result.time_scale:,.0f}",
            f"{result.predicted_us:,.0f}",
            f"{result.measured_us:,.0f}",
            f"{result.measured_us / result.predicted_us - 1:+.1%}",
            *gains,
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the cases with this in their names")
    wanted = parser.parse_args().only
    print_machine()
    header = "Case", "Time scale", "Predicted us", "Measured us", "Off by"
    print_table("Emulated time", (*header, "Gain predicted", "Gain measured"), rows(wanted))


if __name__ == "__main__":
    main()
