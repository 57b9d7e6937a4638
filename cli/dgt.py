"""`swot dgt`: windows and partitions for dynamic GNN training."""

from argparse import ArgumentParser, Namespace
from typing import Any, get_args

from .graph_options import add_graph_arguments, byte_lines, prepare, save_job, settings_of, show


def add_arguments(parser: ArgumentParser) -> None:
    add_graph_arguments(parser, "dgt")
    from ..workloads.graphs.times import DateOrder

    parser.add_argument("--dates", choices=get_args(DateOrder), help="how to read 01/02/2024")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--processes", action="store_true", help="run parts as processes, not threads")
    how.add_argument("--plan-only", action="store_true", help="count the bytes without a run")


def run(options: Namespace) -> int:
    from ..workloads import dgt
    from ..workloads.dgt.launch import checked_run
    from ..workloads.graphs.chart import save_bars

    settings = settings_of(options, dgt.Settings)
    fabric = prepare(options, settings.parts)
    edges = dgt.read_edges(options.edges, timed=True, columns=options.columns, dates=options.dates)
    plan = dgt.plan(edges, settings, fabric)
    placement, timeline = plan.placement, plan.placement.timeline
    if options.output:
        plan.save(options.output)
    if options.job:
        save_job(options.job, dgt.iteration_job(placement, fabric))

    moved, error = (
        (placement.bytes, None) if options.plan_only else checked_run(placement, options.processes)
    )
    every = {"dgt": placement} | plan.peers
    baselines = {name: peer.bytes for name, peer in plan.peers.items()}
    times_us = {name: dgt.iteration_us(each, fabric) for name, each in every.items()}
    if options.plot:
        panels = {
            "traffic in an iteration (MB)": {
                name: each.bytes / 1e6 for name, each in every.items()
            },
            "simulated iteration (ms)": {name: time / 1e3 for name, time in times_us.items()},
        }
        save_bars(
            options.plot, f"{settings.parts} parts, {timeline.snapshot_count} snapshots", panels
        )

    report: dict[str, Any] = {
        "bytes": moved,
        "baselines": baselines,
        "iteration_us": times_us,
        "imbalance": {name: round(each.imbalance, 4) for name, each in every.items()},
        "deviation": error,
        "windows": placement.windows.tolist(),
        "snapshots": timeline.snapshot_count,
        "vertices": len(timeline.ids),
        "appearances": len(timeline),
    }
    lines = [
        f"{len(timeline.ids):,} vertices appear {len(timeline):,} times in "
        f"{timeline.snapshot_count} snapshots; {settings.parts} parts, "
        f"windows: {len(placement.windows)}",
        f"  {'':<21} {'simulated':>12} {'imbalance':>9} {'traffic':>9}",
        *(
            f"  {name:<21} {times_us[name]:9,.0f} us {every[name].imbalance:9.1%} {text}"
            for name, text in byte_lines({"dgt": moved}, baselines).items()
        ),
        "Not run." if error is None else f"The run is within {error:.0e} of a pass on one part.",
    ]
    if times_us["dgt"] > min(times_us.values()):
        lines.append("This plan moves the least; for the quickest, give --objective time.")
    show(options, report, settings, lines)
    return 0
