"""Small routing traces for the LiteMoE tests."""

from pathlib import Path

import numpy as np

from swot.workloads.litemoe.trace import Request, Trace

EXAMPLES = Path(__file__).parents[1] / "examples" / "moe"
SHARED = Path(__file__).parents[2] / "shared" / "data" / "moe"


def random_trace(lengths, *, tasks=("a",), layers=4, width=12, choices=2, chained=False, seed=0):
    """With `chained`, a token's choices in one layer fix those in the next."""
    random = np.random.default_rng(seed)
    tokens = sum(lengths)
    experts = random.random((tokens, layers, width)).argsort()[..., :choices]
    if chained:
        experts = (experts[:, :1] + 5 * np.arange(layers)[:, None]) % width
    ends = np.cumsum(lengths).tolist()
    return Trace(
        experts.astype(np.int16),
        random.dirichlet([2] * choices, (tokens, layers)).astype(np.float32),
        tuple(
            Request.of(tasks[n % len(tasks)], end - length, 0, end)
            for n, (length, end) in enumerate(zip(lengths, ends, strict=True))
        ),
        tuple(map(str, range(width))),
    )
