"""Write an outcome down as a schedule."""

from typing import Any

from ..models import limits
from ..models.flows import AnyFlow
from ..models.job import predecessors
from ..models.schedule import Baselines, Schedule
from .joining import Outcome, critical_path_us, first_steps
from .menu import Menu
from .options import Setup
from .scheduling.timetable import Timetable
from .scratch import scratch_bytes
from .size import too_large


def assemble(
    setup: Setup,
    menus: list[Menu],
    outcome: Outcome,
    baselines: Baselines,
    bound_us: float,
    graph_bound_us: float,
) -> Schedule:
    job, table, took_us = setup.job, outcome.table, outcome.time_us
    if len(table.graph.steps) > limits.STEPS or len(table.pieces) > limits.PIECES:
        raise too_large(len(table.graph.steps), len(table.pieces))
    numbers: dict[int, int] = {}
    steps = []
    firsts = first_steps(outcome.fragments)
    for index, fragment in enumerate(outcome.fragments):
        after: dict[int, tuple[int, ...]] = {}
        for circuit, size, _, waits in fragment.steps:
            if id(waits) not in after:
                after[id(waits)] = tuple(
                    [firsts[index] + before for before, _ in waits if before >= 0]
                )
            number = numbers.setdefault(circuit, len(numbers))
            steps.append(
                {"collective": index, "circuit": number, "bytes": size, "after": after[id(waits)]}
            )
    timelines = [_timeline(table, link, numbers) for link in range(len(setup.network.links))]
    local = timelines.pop()["events"] if job.fabric.servers else ()
    collectives, flows = _collectives(setup, menus, outcome)

    # A proved bound can pass the time only by rounding; anything more is for the verifier to see.
    bound_us, graph_bound_us = (
        took_us if took_us < own < took_us * (1 + 1e-6) else own
        for own in (bound_us, max(bound_us, graph_bound_us))
    )
    return Schedule.model_validate(
        {
            "job": job,
            "completion_time_us": took_us,
            "exposed_us": max(0.0, took_us - max(critical_path_us(job, [0.0] * len(menus)))),
            "lower_bound_us": bound_us,
            "graph_lower_bound_us": graph_bound_us,
            "status": "optimal" if bound_us >= took_us * (1 - job.solver.gap) else "feasible",
            "baselines": baselines,
            "assumed": job.assumed(),
            "collectives": collectives,
            "circuits": [setup.network.model(circuit) for circuit in numbers],
            "steps": steps,
            "switches": timelines,
            "local": local,
            "flows": flows,
        }
    )


def _timeline(table: Timetable, link: int, numbers: dict[int, int]) -> dict[str, Any]:
    own, settings = table.graph.network.links[link], table.settings[link]
    events: list[dict[str, Any]] = []

    def change(circuit: int, start_us: float) -> None:
        number = numbers.setdefault(circuit, len(numbers))
        end_us = start_us + own.dark_us
        events.append(
            {"type": "reconfigure", "circuit": number, "start_us": start_us, "end_us": end_us}
        )

    idle_us = 0.0
    for position, setting in enumerate(settings):
        if (position or link in table.set_late) and not own.local:
            change(setting.circuit, idle_us)
        for index in sorted(setting.pieces, key=table.starts_us.__getitem__):
            piece, start_us, end_us = (
                table.pieces[index],
                table.starts_us[index],
                table.ends_us[index],
            )
            events.append(
                {
                    "type": "transmit",
                    "step": piece.step,
                    "bytes": piece.size,
                    "start_us": start_us,
                    "end_us": end_us,
                }
            )
            idle_us = max(idle_us, end_us)
    if link in table.restored:
        change(settings[0].circuit, idle_us)
    if not settings or own.local or table.graph.start == "cold":
        return {"initial": None, "events": events}
    initial = settings[-1 if link in table.set_late else 0].circuit
    return {"initial": numbers.setdefault(initial, len(numbers)), "events": events}


def _collectives(
    setup: Setup, menus: list[Menu], outcome: Outcome
) -> tuple[list[dict[str, Any]], list[AnyFlow]]:
    table, firsts = outcome.table, first_steps(outcome.fragments)
    flows: dict[AnyFlow, int] = {}
    scratch: dict[object, int] = {}
    results: list[dict[str, Any]] = []
    explained: set[Menu] = set()
    for index, collective in enumerate(setup.job.collectives):
        fragment, first, last = outcome.fragments[index], firsts[index], firsts[index + 1]
        before = [results[other]["end_us"] for other in predecessors(collective.after, index)]
        ready = max(before, default=0.0) + collective.delay
        times = table.step_starts_us[first:last] + table.step_ends_us[first:last]
        rank = {time: place for place, time in enumerate(sorted(times))}
        if (key := (fragment, tuple(map(rank.__getitem__, times)))) not in scratch:
            scratch[key] = scratch_bytes(collective, fragment, table, first)
        movements = [
            {
                "groups": part.groups,
                "flow": flows.setdefault(part.design.flow, len(flows)),
                "hops": [[first + step for step in hop] for hop in hops],
            }
            for part, hops in fragment.parts
        ]
        results.append(
            {
                "algorithm": fragment.name,
                "ready_us": ready,
                "end_us": max(times, default=ready),
                "scratch_bytes": scratch[key],
                "movements": movements,
                # Repeats of a collective would only list the same again.
                "contenders": () if menus[index] in explained else menus[index].contenders(),
            }
        )
        explained.add(menus[index])
    return results, list(flows)
