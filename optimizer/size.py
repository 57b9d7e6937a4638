"""Refuse a job that would expand past the limits, before anything is built."""

from ..models import limits
from ..models.collective import GroupPattern, Kind
from ..models.errors import InputError
from ..models.job import Job

_MOST_DISTINCT_CELLS = 1 << 33  # nodes × steps of all different collectives


def textbook_steps(kind: Kind, name: str, positions: int) -> int:
    """At least this many."""
    passes = 2 if kind == "allreduce" and name != "recursive_doubling" else 1
    if name in ("ring", "pairwise"):
        return passes * (positions - 1)
    return passes * (positions - 1).bit_length() if kind != "sendrecv" else 1


def textbook_fits(kind: Kind, name: str, positions: int, nodes: int) -> bool:
    """Whether its circuits and tables can be held."""
    return name != "pairwise" or textbook_steps(kind, name, positions) * nodes <= limits.TABLE_CELLS


def check_size(job: Job) -> None:
    nodes, steps, pieces = job.fabric.nodes, 0, 0
    switches = len(job.fabric.switch_list)
    distinct: dict[object, int] = {}
    for index, collective in enumerate(job.collectives):
        groups, kind, name = collective.groups, collective.kind, collective.algorithm
        if isinstance(groups, GroupPattern):
            positions = groups.size
        else:
            positions = max(map(len, groups)) if groups else nodes
        own = (
            len(collective.steps or ())
            if kind in ("custom", "compute")
            else textbook_steps(kind, name, positions)
        )
        circuits = len({step.circuit for step in collective.steps or ()})
        if not textbook_fits(kind, name, positions, nodes) or circuits * nodes > limits.TABLE_CELLS:
            raise InputError(
                f"collectives[{index}]: has more than the limit of {limits.TABLE_CELLS // nodes} "
                f"circuits on {nodes} nodes; `algorithm: auto` needs far fewer"
            )
        steps += own
        pieces += own * (switches if name == "ring" or circuits == 1 else 1)
        distinct[kind, name, collective.size, groups, collective.matrix] = own * nodes
    if (
        steps > limits.STEPS
        or pieces > limits.PIECES
        or sum(distinct.values()) > _MOST_DISTINCT_CELLS
    ):
        raise too_large(steps, pieces)


def too_large(steps: int, pieces: int) -> InputError:
    return InputError(
        f"collectives: the job expands to at least {steps} steps in {pieces} pieces, which is "
        f"too many (the limits are {limits.STEPS} and {limits.PIECES}); use `algorithm: auto`, "
        "or schedule fewer collectives with `start: repeat`"
    )
