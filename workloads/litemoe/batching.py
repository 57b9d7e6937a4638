"""Batches of requests that should end at about the same time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...models.storage import AnyPath, naming, read_text
from .columns import Columns
from .trace import Request

_MOST_BINS = 64
_LEAST_IN_BIN = 16
_FILE_BYTES = 2**27
_SPELLINGS = {
    "task": "",
    "prompt_tokens": "context_tokens input_tokens request_tokens prompt_length input_length prompt",
    "generated_tokens": "output_tokens response_tokens completion_tokens output_length generated",
}
_UNNAMED = {2: ("prompt_tokens", "generated_tokens"), 3: ("", "prompt_tokens", "generated_tokens")}


class Lengths(NamedTuple):
    task: str
    prompt: int
    generated: int


def lengths_of(requests: Iterable[Request]) -> list[Lengths]:
    return [Lengths(each.task, len(each.prompt), len(each.generated)) for each in requests]


class LengthProfile:
    """How long earlier requests of the same task, with a prompt about as long, went on."""

    def __init__(self, seen: Iterable[Lengths]) -> None:
        of_task: dict[str | None, list[tuple[int, int]]] = defaultdict(list)
        for task, prompt, generated in seen:
            of_task[task].append((prompt, generated))
            of_task[None].append((prompt, generated))
        self._bins = {task: _fit_bins(np.array(pairs)) for task, pairs in of_task.items()}

    def predict(self, task: str | None, prompt_length: int) -> float:
        if not self._bins:
            return 0.0
        edges, means = self._bins.get(task, self._bins[None])
        return float(means[np.searchsorted(edges, prompt_length)])


def _fit_bins(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    prompts, generated = pairs.T
    count = min(_MOST_BINS, max(1, len(pairs) // _LEAST_IN_BIN))
    edges = np.unique(np.quantile(prompts, np.arange(1, count + 1) / count, method="lower"))[:-1]
    bins = np.searchsorted(edges, prompts)
    return edges, np.bincount(bins, generated) / np.bincount(bins)


def form_batches(expected_lengths: Sequence[float], batch: int, max_wait: int) -> list[list[int]]:
    """Positions of requests. None runs more than `max_wait` batches later than in arrival order."""
    count = len(expected_lengths)
    window = batch * (max_wait + 1) if batch > 1 else 1  # alone, a request waits for no other
    order = sorted(range(count), key=lambda n: (n // window, expected_lengths[n]))
    return [sorted(order[start : start + batch]) for start in range(0, count, batch)]


def load_lengths(path: AnyPath) -> list[Lengths]:
    """Prompt and generation lengths, a request to a row, in the order of arrival."""
    with naming(path):
        required = ("prompt_tokens", "generated_tokens")
        columns = Columns(read_text(path, _FILE_BYTES), _SPELLINGS, required, _UNNAMED)
        tasks = columns.read("task", str, "a name") if "task" in columns else [""] * len(columns)
        counts = (columns.counts(name, "a count of tokens") for name in required)
        return list(map(Lengths, tasks, *counts))
