"""Exposed communication of whole iterations beside three baselines, and the cost of large ones.

    python -m benchmarks.iterations [--data FOLDER] [--only NAME ...] [--part exposed|scale]

All times of iterations are simulated. The public traces are skipped unless --data names the folder
that has them. one_by_one.py states how the third baseline is built.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from swot.models.fabric import Fabric
from swot.models.job import Job
from swot.optimizer.solve import solve
from swot.workloads.traces import Imported, import_trace
from swot.workloads.transformer import Transformer, generate

from .measuring import command_cost, print_machine, print_table
from .one_by_one import one_by_one

OWN = Path(__file__).resolve().parent.parent / "examples/traces"
DELAYS = ("10 us", "200 us", "25 ms")
SERVERS = {"size": 8, "bandwidth": "3600 Gbps", "latency": "2 us"}
SHARDED = {"sequence_parallel": True, "sharded_optimizer": True}


class Case(NamedTuple):
    name: str
    workload: Path | dict[str, Any]  # a trace, or a transformer
    nodes: int
    switches: int = 4
    servers: bool = False

    def imported(self, reconfiguration: str) -> Imported:
        fabric = Fabric.model_validate(
            {
                "nodes": self.nodes,
                "switches": self.switches,
                "bandwidth": "200 Gbps",
                "reconfiguration": reconfiguration,
                "latency": "5 us",
                "servers": SERVERS if self.servers else None,
            }
        )
        if isinstance(self.workload, Path):
            return import_trace(self.workload, fabric)
        return generate(Transformer.model_validate(self.workload), fabric)


def model(layers: int, hidden: int, micro_batches: int, **rest: Any) -> dict[str, Any]:
    return {"layers": layers, "hidden": hidden, "micro_batches": micro_batches, **rest}


CASES = [
    Case("hta", Path("hta_nccl_data.json.gz"), 2, 2),
    Case("resnet", Path("tracelens_resnet_act_checkpoint.json.gz"), 8, 2),
    Case("nccl-tests", Path("nccl_tests_allreduce_2gpu.log"), 2, 2),
    Case("gpt-13b", Path("G13B-M1-C02_GPT13B_megatron_tp8_pp1_mbs1_sp_A100.txt"), 128),
    Case("aicb-moe", Path("workload_analytical.txt"), 9216, servers=True),
    Case("tutorial", OWN / "pytorch.json", 16),
    Case("dense-64", model(8, 4096, 4, tp=4, pp=2), 64),
    Case("moe-64", model(8, 4096, 4, tp=2, pp=2, ep=8, experts=16), 64),
    Case("moe-96", model(12, 2048, 6, pp=3, ep=8, experts=32, top_k=4), 96, 6, servers=True),
    Case("dense-256", model(32, 8192, 13, tp=8, pp=4, **SHARDED), 256),
    Case("moe-256", model(32, 4096, 12, tp=2, pp=4, ep=16, experts=16), 256, 8),
]
LARGE = ("aicb-moe", "dense-256", "moe-256")
EXPOSED = (
    "Iteration", "Nodes", "Kinds of group", "Reconfiguration", "One-shot", "Strawman",
    "Each alone", "swot", "Lower bound", "Distance closed",
)  # fmt: skip
SCALE = ("Iteration", "Nodes", "Collectives", "Reconfiguration", "Import", "Solve", "Peak memory")


def exposed_rows(cases: Iterable[Case]) -> Iterator[Sequence[object]]:
    for case in cases:
        for delay in DELAYS:
            job = case.imported(delay).job
            schedule = solve(job)
            compute_us = schedule.completion_time_us - schedule.exposed_us
            baselines = [
                schedule.baselines.one_shot_us,
                schedule.baselines.strawman_us,
                one_by_one(job).completion_time_us,
            ]
            best_us = min(time_us for time_us in baselines if time_us is not None)
            times = [*baselines, schedule.completion_time_us, schedule.lower_bound_us]
            yield (
                case.name, case.nodes, kinds_of_group(job), delay,
                *("-" if us is None else f"{(us - compute_us) / 1000:,.3f}" for us in times),
                closed(best_us, schedule.completion_time_us, schedule.lower_bound_us),
            )  # fmt: skip


def kinds_of_group(job: Job) -> int:
    return len({entry.groups for entry in job.collectives if entry.kind != "compute"})


def closed(baseline_us: float, own_us: float, bound_us: float) -> str:
    """The share of the way from the best baseline to the lower bound."""
    noise_us = 0.01 + 1e-8 * baseline_us
    if own_us > baseline_us + noise_us:
        return f"worse by {own_us - baseline_us:,.2f} us"
    if baseline_us - bound_us < noise_us:
        return "all optimal"
    return f"{max(0.0, baseline_us - own_us) / (baseline_us - bound_us):.0%}"


def scale_rows(cases: Iterable[Case]) -> Iterator[Sequence[object]]:
    for case in (case for case in cases if case.name in LARGE):
        for delay in DELAYS:
            with tempfile.TemporaryDirectory() as folder:
                began, path = time.perf_counter(), Path(folder, "job.json")
                imported = case.imported(delay)
                path.write_text(imported.to_json())
                import_s = time.perf_counter() - began
                solve_s, peak_bytes = command_cost(
                    "solve", path, "-o", Path(folder, "schedule.json")
                )
            count = sum(entry.kind != "compute" for entry in imported.job.collectives)
            times = f"{import_s:.1f} s", f"{solve_s:.1f} s"
            yield case.name, case.nodes, count, delay, *times, f"{peak_bytes / 1e6:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=[case.name for case in CASES])
    parser.add_argument("--part", choices=("exposed", "scale"))
    parser.add_argument("--data", type=Path, default=Path(), metavar="FOLDER")
    options, cases = parser.parse_args(), []
    for case in CASES:
        if isinstance(case.workload, Path):
            case = case._replace(workload=options.data / case.workload)
        if isinstance(case.workload, Path) and not case.workload.exists():
            print(f"skipped {case.name}: there is no {case.workload}", file=sys.stderr)
        elif not options.only or case.name in options.only:
            cases.append(case)
    print_machine()
    # First, while this process is small: a child's peak memory is never below its parent's.
    if options.part != "exposed":
        print_table("`swot solve`, verifying and saving included", SCALE, scale_rows(cases))
    if options.part != "scale":
        print_table("Exposed communication in ms, simulated", EXPOSED, exposed_rows(cases))


if __name__ == "__main__":
    main()
