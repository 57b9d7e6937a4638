"""Algorithm and bus bandwidth, as nccl-tests defines them."""

from typing import NamedTuple

from ...models.collective import Collective


class Bandwidths(NamedTuple):
    """In GB/s."""

    algbw: float
    busbw: float


def bandwidths(collective: Collective, nodes: int, time_us: float) -> Bandwidths | None:
    """None for kinds that have no one size. Of unequal groups, the largest counts."""
    if not collective.size or time_us <= 0:
        return None
    ranks = max(map(len, collective.members(nodes)))
    remote = (ranks - 1) / ranks
    factors = {
        "allreduce": 2 * remote,
        "reduce_scatter": remote,
        "allgather": remote,
        "alltoall": remote,
    }
    algbw = collective.size / time_us / 1e3
    return Bandwidths(algbw, algbw * factors.get(collective.kind, 1))
