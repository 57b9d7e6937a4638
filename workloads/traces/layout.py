"""Which ranks form the groups of each kind of parallelism."""

from dataclasses import dataclass
from typing import Any

from ...models.collective import GroupPattern
from ...models.errors import InputError

ORDER = "ranks are numbered as in Megatron: tensor-parallel first, then expert, data and pipeline"


@dataclass(frozen=True)
class Layout:
    """The expert-parallel groups are cut from the data-parallel ones."""

    tensor: GroupPattern
    expert: GroupPattern
    expert_data: GroupPattern
    data: GroupPattern
    pipeline: GroupPattern

    @classmethod
    def of(cls, ranks: int, *, tensor: int, expert: int, pipeline: int) -> "Layout":
        data, rest = divmod(ranks, tensor * pipeline)
        if rest or not data:
            raise InputError(
                f"{ranks} nodes do not divide into replicas of {tensor} tensor-parallel ranks "
                f"by {pipeline} pipeline stages"
            )
        if data % expert:
            raise InputError(
                f"the expert-parallel degree {expert} does not divide the data-parallel {data}"
            )
        return cls(
            tensor=GroupPattern(size=tensor, stride=1),
            expert=GroupPattern(size=expert, stride=tensor),
            expert_data=GroupPattern(size=data // expert, stride=tensor * expert),
            data=GroupPattern(size=data, stride=tensor),
            pipeline=GroupPattern(size=pipeline, stride=tensor * data),
        )

    def stage_to_stage(self, *, backward: bool, wraps: bool = False) -> dict[str, Any]:
        """The fields of a sendrecv from each pipeline stage to the next, or the one before."""
        stages = self.pipeline.size
        pairs = [(stage, (stage + 1) % stages) for stage in range(stages if wraps else stages - 1)]
        return {
            "name": "pipeline backward" if backward else "pipeline forward",
            "groups": self.pipeline,
            "pairs": [pair[::-1] for pair in pairs] if backward else pairs,
        }
