"""The backend "swot" beside plain Gloo, in the same processes, on the emulator with shaping off.

Each size has its own planned call. The two take turns, and each time is the slowest rank's.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial

import swot
from swot.models.quantities import format_size
from swot.runtime.emulator.emulate import emulate_command

from .measuring import print_machine, print_table

SIZES = [1_000, 64_000, 1_000_000, 8_000_000, 16_000_000, 32_000_000, 64_000_000]
KINDS = ["allreduce", "allgather", "reduce_scatter", "alltoall"]


def measure(kinds: list[str], repeats: int) -> None:
    import torch
    import torch.distributed as dist

    import swot.torch

    dist.init_process_group("swot")
    groups = [dist.group.WORLD, dist.new_group(backend="gloo")]
    nodes, cases = dist.get_world_size(), [(kind, size) for kind in kinds for size in SIZES]
    whole, other = torch.zeros(2, SIZES[-1] // 4)

    def call_for(kind: str, size: int) -> Callable[..., object]:
        block = size // 4 // nodes
        return {
            "allreduce": partial(dist.all_reduce, whole[: size // 4]),
            "allgather": partial(dist.all_gather_single, whole[: block * nodes], other[:block]),
            "reduce_scatter": partial(
                dist.reduce_scatter_single, other[:block], whole[: block * nodes]
            ),
            "alltoall": partial(
                dist.all_to_all_single, other[: block * nodes], whole[: block * nodes]
            ),
        }[kind]

    seconds = torch.zeros(repeats + 1, len(cases), len(groups))
    for repeat in range(repeats + 1):
        for row, case in enumerate(cases):
            call = call_for(*case)
            for column in (repeat % 2, 1 - repeat % 2):
                dist.barrier(groups[1])
                began = time.perf_counter()
                call(group=groups[column])
                seconds[repeat, row, column] = time.perf_counter() - began
    dist.all_reduce(seconds, dist.ReduceOp.MAX, groups[1])
    assert swot.torch.report().packet_calls == 0, swot.torch.report()
    medians_ms = (1e3 * seconds[1:].median(dim=0).values).tolist()
    rows = [
        (kind, format_size(size), f"{ours:.2f}", f"{gloo:.2f}", f"{ours / gloo:.2f}x")
        for (kind, size), (ours, gloo) in zip(cases, medians_ms, strict=True)
    ]
    if dist.get_rank() == 0:
        print_table(f"{nodes} ranks", ("Collective", "Size", "swot ms", "Gloo ms", "Ratio"), rows)
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[2, 4])
    parser.add_argument("--switches", type=int, default=2)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--algorithm", default="auto")
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        measure(options.kinds, options.repeats)
        return
    print_machine()
    for nodes in options.nodes:
        fabric = {
            "nodes": nodes,
            "switches": options.switches,
            "bandwidth": "400 Gbps",
            "reconfiguration": "200 us",
        }
        collectives = [
            {"kind": kind, "size": size, "algorithm": options.algorithm}
            for kind in options.kinds
            for size in SIZES
        ]
        schedule = swot.solve(
            swot.Job.model_validate({"fabric": fabric, "collectives": collectives})
        )
        command = [sys.executable, "-m", "benchmarks.shim_overhead", *sys.argv[1:], "--as-rank"]
        result = emulate_command(schedule, command, time_scale=0, patience_s=60)
        assert result.passed, result


if __name__ == "__main__":
    main()
