"""LiteMoE: fewer expert loads in mixture-of-experts inference with too little device memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .batching import LengthProfile as LengthProfile
from .batching import Lengths as Lengths
from .batching import form_batches as form_batches
from .batching import load_lengths as load_lengths
from .jobs import expert_parallel_job as expert_parallel_job
from .replay import plan as plan
from .report import Report as Report
from .settings import Settings as Settings
from .trace import Trace as Trace
from .trace_files import load_trace as load_trace
from .trace_files import save_trace as save_trace

if TYPE_CHECKING:
    from .chart import plot as plot
    from .generation import Answer as Answer
    from .generation import generate as generate
    from .generation import load_model as load_model
    from .generation import record as record
    from .offload import Offload as Offload

# Imported on first use, so that replaying a trace needs neither torch nor matplotlib.
_HOMES = {"plot": "chart", "Offload": "offload"} | dict.fromkeys(
    ("Answer", "generate", "load_model", "record"), "generation"
)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
