"""Each feature's input, and the same work on it through each interface that the feature has.

All ways go from a file to the whole result. Imports wait for their use, so that a client's peak
memory holds no solver.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from numpy.random import Generator

import swot

from . import drawn_inputs as drawn


class Input(NamedTuple):
    """Features with the same `Input` get the same files."""

    unit: str
    sizes: tuple[int, int, int]  # small, usual, and ten times usual
    draw: Callable[[Generator, int, Path], Path]


class Feature(NamedTuple):
    input: Input
    library: Callable[[Path], object]
    cli: Callable[[Path], list[object]]
    rest: Callable[[httpx.Client, Path], object] | None = None
    client: Callable[["swot.Client", Path], object] | None = None
    of_schedule: bool = False  # the input is solved first


def _post(route: str, http: httpx.Client, path: Path) -> httpx.Response:
    return http.post(f"/v1/{route}", content=path.read_bytes()).raise_for_status()


def _solving(given: Input, call: str = "solve") -> Feature:
    return Feature(
        given,
        lambda path: getattr(swot, call)(swot.load(path)),
        lambda path: [call, path, "--json"],
        partial(_post, "solve?compare=true" if call == "compare" else "solve"),
        lambda client, path: getattr(client, call)(swot.load(path)),
    )


def _derived(
    given: Input,
    derive: Callable[[swot.Schedule], object],
    command: str,
    route: str,
    ask: Callable[["swot.Client", swot.Schedule], object],
) -> Feature:
    """The other interfaces verify a schedule before they use it, so the library's way does too."""

    def library(path: Path) -> object:
        swot.verify(schedule := swot.load_schedule(path))
        return derive(schedule)

    return Feature(
        given,
        library,
        lambda path: [*command.split(), path],
        partial(_post, route),
        lambda client, path: ask(client, swot.load_schedule(path)),
        of_schedule=True,
    )


def _shim(given: Input) -> Feature:
    return _derived(
        given,
        lambda schedule: swot.shim_plan(schedule, 3),
        "export shim --rank 3",
        "shim/3",
        lambda client, schedule: client.shim_plan(schedule, 3),
    )


def _controller(given: Input) -> Feature:
    return _derived(
        given,
        lambda schedule: swot.controller_plan(schedule),
        "export controller",
        "controller",
        lambda client, schedule: client.controller_plan(schedule),
    )


def _export(draw: Callable[[swot.Schedule], object], command: str, route: str) -> Feature:
    return _derived(
        _ITERATION, draw, command, route, lambda client, schedule: client.export(schedule, route)
    )


def _gantt(schedule: swot.Schedule) -> bytes:
    from swot.optimizer.reports.gantt import gantt

    return gantt(schedule)


def _perfetto(schedule: swot.Schedule) -> str:
    from swot.optimizer.reports.perfetto import perfetto

    return perfetto(schedule)


def _model(path: Path) -> None:
    from swot.optimizer.exact import write_model

    write_model(swot.load(path), path.with_suffix(".lp"))


def _read(path: Path) -> Any:
    return json.loads(path.read_text())


def _sweep(path: Path) -> None:
    from swot.models.sweep import Sweep
    from swot.optimizer.sweep import solve_sweep

    assert not any(outcome.error for outcome in solve_sweep(Sweep.model_validate(_read(path))))


def _sweep_command(path: Path) -> list[object]:
    sweep, job = _read(path), path.with_suffix(".job.json")
    job.write_text(json.dumps(sweep["job"]))
    return ["sweep", job, "-j1", "--vary", "size=" + ",".join(map(str, sweep["vary"]["size"]))]


def _sweep_by_rest(http: httpx.Client, path: Path) -> None:
    sweep = _post("sweeps", http, path).json()
    while {point["state"] for point in sweep["points"]} & {"queued", "running"}:
        sweep = http.get(f"/v1/sweeps/{sweep['id']}?wait=60").raise_for_status().json()
    assert {point["state"] for point in sweep["points"]} == {"succeeded"}


def _imported(path: Path) -> str:
    from swot.models.files import load_fabric
    from swot.workloads.traces import import_trace

    return import_trace(path, load_fabric(drawn.fabric_beside(path))).to_json()


def generated(path: Path) -> str:
    from swot.models.files import load_fabric
    from swot.workloads.transformer import Transformer, generate

    return generate(Transformer(**_read(path)), load_fabric(drawn.fabric_beside(path))).to_json()


def _generate_command(path: Path) -> list[object]:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in _read(path).items()]
    return ["generate", "--fabric", drawn.fabric_beside(path), *flags]


def _emulate(path: Path) -> None:
    from swot.runtime.emulator.emulate import emulate

    assert emulate(swot.load_schedule(path), time_scale=0).passed


def _pacer(path: Path) -> object:
    from swot.workloads import pacer

    plan = pacer.plan(pacer.read_edges(path), pacer.Settings(parts=4))
    return pacer.measure(plan), pacer.baselines(plan)


def _dgt(path: Path) -> object:
    from swot.workloads import dgt

    return dgt.plan(dgt.read_edges(path, timed=True), dgt.Settings(parts=4))


def _litemoe(path: Path) -> object:
    from swot.workloads import litemoe

    return litemoe.plan(litemoe.load_trace(path), litemoe.Settings())


def _collective(kind: str, algorithm: str, usual: int = 256) -> Input:
    draw = partial(drawn.collective, kind=kind, algorithm=algorithm)
    return Input("nodes", (16, usual, 10 * usual), draw)


_AUTO = _collective("allreduce", "auto")
_ITERATION = Input("layers", (2, 8, 80), drawn.iteration)

FEATURES = {
    "chain": _solving(_collective("alltoall", "pairwise")),
    "custom": _solving(Input("steps", (10, 100, 1000), drawn.custom_graph)),
    "auto": _solving(_AUTO),
    "alltoallv": _solving(Input("entries", (64, 4096, 40_960), drawn.matrix)),
    "iteration": _solving(_ITERATION),
    "compare": _solving(_collective("allgather", "auto", 64), "compare"),
    "sweep": Feature(
        Input("points", (2, 8, 80), drawn.sweep),
        _sweep,
        _sweep_command,
        _sweep_by_rest,
        lambda client, path: client.sweep(_read(path)),
    ),
    "verify": _derived(
        _ITERATION, lambda _: None, "verify", "verify", lambda client, own: client.verify(own)
    ),
    "shim": _shim(_AUTO),
    "shim-iteration": _shim(_ITERATION),
    "controller": _controller(_AUTO),
    "controller-iteration": _controller(_ITERATION),
    "gantt": _export(_gantt, "export gantt", "gantt.svg"),
    "perfetto": _export(_perfetto, "export perfetto", "perfetto"),
    "model": Feature(
        _collective("alltoall", "pairwise", 32),
        _model,
        lambda path: ["export", "model", path, "-o", path.with_suffix(".lp")],
    ),
    "import": Feature(
        Input("events", (1000, 50_000, 500_000), drawn.profiler_trace),
        _imported,
        lambda path: ["import", path, "--fabric", drawn.fabric_beside(path)],
    ),
    "generate": Feature(
        Input("layers", (4, 32, 320), drawn.transformer), generated, _generate_command
    ),
    "emulate": Feature(
        Input("MB", (1, 16, 160), drawn.emulated_job),
        _emulate,
        lambda path: ["emulate", path, "--time-scale=0"],
        of_schedule=True,
    ),
    "pacer": Feature(
        Input("edges", (10_000, 50_000, 500_000), drawn.graph),
        _pacer,
        lambda path: ["pacer", path, "--parts=4"],
    ),
    "dgt": Feature(
        Input("edges", (1000, 5000, 50_000), drawn.dynamic_graph),
        _dgt,
        lambda path: ["dgt", path, "--parts=4", "--plan-only"],
    ),
    "litemoe": Feature(
        Input("tokens", (100, 500, 5000), drawn.routing), _litemoe, lambda path: ["litemoe", path]
    ),
}
