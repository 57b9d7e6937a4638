"""Small traces written on the spot, and ways to look at the jobs made of them."""

import json
from collections import Counter
from pathlib import Path

from swot.models.fabric import Fabric
from swot.models.job import predecessors

EXAMPLES = Path(__file__).parent.parent / "examples/traces"
PUBLIC = Path(__file__).parent.parent.parent / "shared/data/traces"


def fabric(nodes, **fields):
    given = {"switches": 2, "bandwidth": "200 Gbps", "reconfiguration": "200 us", "latency": "5 us"}
    return Fabric.model_validate({"nodes": nodes, **given, **fields})


def transfers(job):
    return [entry for entry in job.collectives if entry.kind != "compute"]


def kinds(job):
    return Counter(entry.kind for entry in transfers(job))


def replay(job, durations=()):
    """Each transfer's start and the job's end, if the transfers take these times, or none."""
    durations, starts, ends = iter(durations), [], []
    for index, entry in enumerate(job.collectives):
        ready = max((ends[n] for n in predecessors(entry.after, index)), default=0) + entry.delay
        if entry.kind != "compute":
            starts.append(ready)
            ready += next(durations, 0)
        ends.append(ready)
    return starts, max(ends)


def said(imported, words):
    return any(words in note for note in imported.notes)


class Profiler:
    """Writes the profiler trace of one rank."""

    def __init__(self, rank, world):
        self.info = {"rank": rank, "world_size": world}
        self.events, self.now = [], 5000

    def compute(self, duration):
        self.event("kernel", "gemm", self.now, duration)
        self.now += duration
        return self

    def call(self, name, elements, ranks, duration=100, blocks=True, group=None, **extra):
        args = {
            "External id": len(self.events) + 1,
            "Collective name": name,
            "In msg nelems": elements,
            "Out msg nelems": elements,
            "dtype": "Float",
            "Group size": len(ranks),
            "Process Group Name": group or str(ranks),
            "Process Group Ranks": str(list(ranks)),
        } | extra
        self.event("cpu_op", "record_param_comms", self.now - 900, 5, args)
        self.event("kernel", "ncclDevKernel", self.now, duration, args)
        self.now += duration * blocks
        return self

    def event(self, category, name, start, duration, args=None):
        self.events.append(
            {"ph": "X", "cat": category, "name": name, "ts": start, "dur": duration, "args": args}
        )
        return self

    def save(self, folder):
        path = folder / f"rank{self.info['rank']}.json"
        path.write_text(json.dumps({"distributedInfo": self.info, "traceEvents": self.events}))
        return path
