"""What a run cost, beside its peers."""

from pydantic import computed_field

from ...models.base import Record
from ...models.quantities import format_size
from .cache import ExpertCache
from .store import Cost


class Report(Record):
    bytes: int
    loads: int
    stall_us: float
    peers: dict[str, Cost]
    techniques: dict[str, Cost]  # each on top of those before it
    mean_lost_weight: float
    most_lost_weight: float
    longest_wait_batches: int
    requests: int
    fitted_requests: int
    tokens: int
    slots: int
    experts: int
    memory_bytes: int
    assumed: dict[str, str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def baselines(self) -> dict[str, int]:
        return {name: cost.bytes for name, cost in self.peers.items()}

    def rows(self) -> dict[str, Cost]:
        """The peers, the techniques and the whole, by the names that people read."""
        whole = Cost(bytes=self.bytes, loads=self.loads, stall_us=self.stall_us)
        steps = {f"+ {name}": cost for name, cost in self.techniques.items()}
        return self.peers | steps | {"litemoe": whole}


def report_of(
    cache: ExpertCache,
    peers: dict[str, Cost],
    batches: list[list[int]],
    tokens: int,
    fitted_requests: int,
    assumed: dict[str, str],
    techniques: dict[str, Cost] | None = None,
) -> Report:
    device, cost = cache.store.device, cache.store.cost
    return Report(
        bytes=cost.bytes,
        loads=cost.loads,
        stall_us=cost.stall_us,
        peers=peers,
        techniques=techniques or {},
        mean_lost_weight=cache.total_lost / (tokens * device.layers),
        most_lost_weight=cache.most_lost,
        longest_wait_batches=max(
            n - batch[0] // len(batches[0]) for n, batch in enumerate(batches)
        ),
        requests=sum(map(len, batches)),
        fitted_requests=fitted_requests,
        tokens=tokens,
        slots=device.slots,
        experts=device.experts,
        memory_bytes=device.slots * max(device.expert_bytes),
        assumed=assumed,
    )


def summary(report: Report) -> str:
    peer = report.peers["lru_prefetch"].bytes
    lines = [
        f"{report.requests} requests, {report.tokens} tokens; fitted on {report.fitted_requests} "
        f"other requests; {report.slots} of {report.experts} experts held "
        f"({format_size(report.memory_bytes)})",
        f"{'':14}{'loaded':>10}{'of lru_prefetch':>17}{'simulated stall':>17}",
    ]
    for name, cost in report.rows().items():
        share = f"{cost.bytes / peer:.0%}" if peer else "-"
        lines.append(
            f"{name:14}{format_size(cost.bytes):>10}{share:>17}{cost.stall_us / 1e6:>15.4g} s"
        )
    if report.most_lost_weight:
        lines.append(
            f"gate weight lost by a token in a layer: {report.mean_lost_weight:.1%} in the mean, "
            f"{report.most_lost_weight:.1%} at most"
        )
    if report.longest_wait_batches:
        lines.append(
            f"reordering delayed a request by {report.longest_wait_batches} batches at most"
        )
    if report.assumed:
        lines.append(
            "assumed: " + ", ".join(f"{key} {text}" for key, text in report.assumed.items())
        )
    return "\n".join(lines)
