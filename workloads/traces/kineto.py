"""The parts of a PyTorch profiler file that bear on communication."""

import json
import math
import re
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ...models import limits
from ...models.errors import InputError
from .timeline import Span

_GPU_WORK = ("kernel", "gpu_memcpy", "gpu_memset")
_LAUNCHES = ("cuda_runtime", "cuda_driver")
_COMMUNICATION = ("nccl", "rccl", "msccl")


def _numbers(value: object) -> list[str]:
    """A list is written as a string, and cut short with `...` after 30 entries."""
    return re.findall(r"\d+", str(value).partition("...")[0])


_Rank = Annotated[int, Field(ge=0, lt=limits.NODES)]
_Ranks = Annotated[tuple[_Rank, ...], BeforeValidator(_numbers)]
_Size = Annotated[int, Field(ge=0, le=limits.NODES)]
_Elements = Annotated[int, Field(ge=0, le=limits.BYTES)]


class _Fields(BaseModel):
    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True
    )


class Arguments(_Fields):
    name: str = Field(alias="Collective name")
    elements_in: _Elements = Field(0, alias="In msg nelems")
    elements_out: _Elements = Field(0, alias="Out msg nelems")
    dtype: str = "unrecorded"
    splits: Annotated[tuple[_Elements, ...], BeforeValidator(_numbers)] = Field(
        (), alias="In split size"
    )
    group: str = Field("", alias="Process Group Name")
    group_size: _Size | None = Field(None, alias="Group size")
    ranks: _Ranks = Field((), alias="Process Group Ranks")
    first_rank: int = Field(-1, alias="Global rank start")
    stride: int = Field(0, alias="Global rank stride")
    # The root of a rooted call, or the peer of a send or recv, as a position in the group.
    peer: int | None = Field(None, alias="Rank")
    source: int | None = Field(None, alias="Src Rank")
    destination: int | None = Field(None, alias="Dst Rank")


class _ProcessGroup(_Fields):
    pg_name: str = ""
    ranks: _Ranks = ()


class Distributed(_Fields):
    rank: _Rank | None = None
    world_size: _Size = 0
    pg_config: tuple[_ProcessGroup, ...] = ()


class Event(NamedTuple):
    span: Span
    operation: str  # joins a kernel to the host's call
    launch: str = ""  # joins it to its launch
    arguments: Arguments | None = None


class Shaped(NamedTuple):
    """A host event of torch.distributed, with its inputs' shapes if they were recorded."""

    name: str
    span: Span
    thread: str
    arguments: dict[str, Any]


@dataclass
class Profile:
    distributed: Distributed = field(default_factory=Distributed)
    calls: list[Event] = field(default_factory=list)
    collective_kernels: list[Event] = field(default_factory=list)
    compute_kernels: list[Event] = field(default_factory=list)
    launched_us: dict[str, float] = field(default_factory=dict)
    shaped: list[Shaped] = field(default_factory=list)
    on_gloo: bool = False
    host_work: list[tuple[str, Span]] = field(default_factory=list)  # by thread; only on Gloo
    steps: list[Span] = field(default_factory=list)

    def take(self, event: dict[str, Any]) -> dict[str, Any] | None:
        """Keep what matters of each event as it is parsed, so that no more is ever held."""
        if "ph" not in event:
            self.on_gloo |= event.get("backend") == "gloo"  # `distributedInfo` comes first
            return event
        if event["ph"] != "X":
            return None
        category, name = str(event.get("cat")).strip().lower(), str(event.get("name"))
        args = event["args"] if isinstance(event.get("args"), dict) else {}
        arguments = Arguments.model_validate(args) if "Collective name" in args else None
        operation, launch = str(args.get("External id", "")), str(args.get("correlation", ""))
        if category in _GPU_WORK:
            communicates = arguments or name[:20].lower().removeprefix("void ").startswith(
                _COMMUNICATION
            )
            kernels = self.collective_kernels if communicates else self.compute_kernels
            kernels.append(Event(_span(event), operation, launch, arguments))
        elif category in _LAUNCHES:
            self.launched_us[launch] = _span(event).start_us
        elif category == "gpu_user_annotation":
            pass  # repeats the host's annotation
        elif arguments:
            self.calls.append(Event(_span(event), operation, arguments=arguments))
        elif name.startswith(("c10d::", "gloo:")):
            self.shaped.append(Shaped(name, _span(event), str(event.get("tid")), args))
        elif self.on_gloo and name.startswith("aten::"):
            self.host_work.append((str(event.get("tid")), _span(event)))
        elif name.startswith("ProfilerStep#"):
            self.steps.append(_span(event))
        return None


def _span(event: dict[str, Any]) -> Span:
    try:
        start, duration = float(event["ts"]), float(event["dur"])
        if math.isfinite(start + duration):
            return Span(start, start + max(duration, 0.0))
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"the event {str(event.get('name'))[:100]!r} needs numbers as `ts` and `dur`")


def read_profile(text: str) -> Profile:
    """Raises ValueError on a malformed file."""
    profile = Profile()
    try:
        top = json.loads(text, object_hook=profile.take, strict=False)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"is cut short, or is not valid JSON: {error}") from None
    if isinstance(top, dict):
        profile.distributed = Distributed.model_validate(top.get("distributedInfo") or {})
    return profile
