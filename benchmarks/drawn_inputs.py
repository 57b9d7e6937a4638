"""Random inputs of a given size, each written to a file as a user would bring it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

import swot


def _fabric(draw: Generator, nodes: int) -> dict[str, Any]:
    return {
        "nodes": nodes,
        "switches": int(draw.integers(4, 9)),
        "bandwidth": f"{draw.choice([100, 200, 400])} Gbps",
        "reconfiguration": f"{draw.integers(10, 1000)} us",
        "latency": f"{draw.integers(2, 21)} us",
    }


def _size(draw: Generator) -> int:
    return 4 * int(draw.integers(2**21, 2**26))


def _saved(document: object, path: Path) -> Path:
    path = path.with_suffix(".json")
    path.write_text(json.dumps(document))
    return path


def _job(draw: Generator, nodes: int, **collective: Any) -> dict[str, Any]:
    return {"fabric": _fabric(draw, nodes), "collectives": [collective]}


def collective(draw: Generator, nodes: int, path: Path, *, kind: str, algorithm: str) -> Path:
    """Up to a tenth fewer or more nodes, so that few counts are round ones."""
    nodes = round(nodes * draw.uniform(0.9, 1.1))
    return _saved(_job(draw, nodes, kind=kind, size=_size(draw), algorithm=algorithm), path)


def custom_graph(draw: Generator, count: int, path: Path) -> Path:
    steps = [
        {
            "circuit": {"shift": int(draw.integers(1, 13))},
            "size": _size(draw) // 16,
            "after": sorted({*draw.integers(max(0, step - 6), step, 2).tolist()}) if step else [],
        }
        for step in range(count)
    ]
    return _saved(_job(draw, 64, kind="custom", steps=steps), path)


def matrix(draw: Generator, entries: int, path: Path) -> Path:
    nodes = round(entries**0.5)
    shares = draw.gamma(4, size=(nodes, nodes)) * draw.lognormal(0, 0.7, nodes)
    sizes = 4 * (shares / shares.sum() * nodes * _size(draw) / 16).astype(np.int64)
    return _saved(_job(draw, nodes, kind="alltoallv", matrix=sizes.tolist()), path)


def sweep(draw: Generator, points: int, path: Path) -> Path:
    job = _job(draw, 64, kind="allreduce", size=_size(draw), algorithm="halving_doubling")
    return _saved({"job": job, "vary": {"size": [_size(draw) for _ in range(points)]}}, path)


def emulated_job(draw: Generator, megabytes: int, path: Path) -> Path:
    size = 4 * round(megabytes * 250_000 * draw.uniform(0.9, 1.1))
    return _saved(_job(draw, 4, kind="allreduce", size=size), path)


def transformer(draw: Generator, layers: int, path: Path, *, nodes: int = 512) -> Path:
    """A mixture of experts, and its fabric in a file beside it."""
    _saved(_fabric(draw, nodes), fabric_beside(path))
    model = {"layers": layers, "hidden": 512 * int(draw.integers(4, 17)), "experts": 16}
    return _saved(model | {"tp": 4, "pp": 2, "ep": 8, "micro_batches": 4}, path)


def fabric_beside(path: Path) -> Path:
    return path.with_name(f"{path.stem}-fabric.json")


def iteration(draw: Generator, layers: int, path: Path) -> Path:
    from .features import generated

    path = transformer(draw, layers, path, nodes=64)
    path.write_text(generated(path))
    return path


def solved(job: Path) -> Path:
    path = job.with_name(f"{job.stem}-schedule.json")
    path.write_text(swot.solve(swot.load(job)).model_dump_json() + "\n")  # as the CLI saves it
    return path


def profiler_trace(draw: Generator, events: int, path: Path) -> Path:
    """One rank of 64, with a collective after every 200 kernels."""
    from tests.trace_samples import Profiler

    _saved(_fabric(draw, 64), fabric_beside(path))
    profiler = Profiler(0, 64)
    while len(profiler.events) < events:
        for duration in draw.integers(2, 60, 200).tolist():
            profiler.compute(duration)
        ranks = range(8) if draw.random() < 0.8 else range(0, 64, 8)
        profiler.call("allreduce", _size(draw) // 4, ranks)
    return profiler.save(path.parent).rename(path.with_suffix(".json"))


def graph(draw: Generator, edges: int, path: Path) -> Path:
    from .pacer_scale import write_graph

    write_graph(path := path.with_suffix(".csv"), edges, int(draw.integers(2**32)))
    return path


def dynamic_graph(draw: Generator, count: int, path: Path) -> Path:
    from .dgt_scale import drifting_groups

    edges = drifting_groups(count, snapshots=16, groups=16, seed=int(draw.integers(2**32)))
    rows = np.column_stack([edges.sources, edges.targets, edges.times])
    path = path.with_suffix(".csv")
    np.savetxt(path, rows, "%d", ",", header="source,target,time", comments="")
    return path


def routing(draw: Generator, tokens: int, path: Path) -> Path:
    """24 layers that choose 4 of 32 experts, in requests of 50 tokens."""
    from swot.workloads.litemoe import save_trace
    from tests.moe_samples import random_trace

    seed = int(draw.integers(2**32))
    trace = random_trace([50] * (tokens // 50), layers=24, width=32, choices=4, seed=seed)
    save_trace(trace, path := path.with_suffix(".npz"))
    return path
