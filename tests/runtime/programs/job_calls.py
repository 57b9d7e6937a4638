"""The calls that a job asks of one rank, in elements of a chosen width."""

from typing import NamedTuple

BEYOND_THE_PLAN = 8 * 20_021


class JobCall(NamedTuple):
    kind: str
    groups: tuple
    root: int
    elements: int
    block: int
    sent: list
    received: list


def calls(job, rank, element_bytes, share):
    """`share` scales every size; above 1, they come out larger than any that is planned.

    Positions are those of the sorted group, as torch has them.
    """
    nodes = job.fabric.nodes
    for collective in job.collectives:
        groups = collective.members(nodes)
        group = next(own for own in groups if rank in own)
        position, matrix = group.index(rank), collective.matrix or [[0] * nodes] * nodes

        def count(size):
            return (BEYOND_THE_PLAN if share > 1 else int(size // 8 * share) * 8) // element_bytes

        yield JobCall(
            collective.kind,
            tuple(tuple(sorted(own)) for own in groups),
            sorted(group).index(group[collective.root]),
            count(collective.size or 0),
            count((collective.size or 0) // len(group)),
            [count(size) for size in matrix[position]],
            [count(row[position]) for row in matrix],
        )
