"""Linear predictors of expert use: by the next token, and by this token's later layers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ...models.base import Floats, Ints
from .selection import Routing
from .trace import Request, Trace

# Use is remembered at three rates: the last token's, the last few tokens', and the long run's.
RATES = np.array([[1.0], [0.15], [0.02]], np.float32)
_UNFITTED_MIX = (0.25, 0.45, 0.3)
_REUSE_RIDGE = 100.0
_AHEAD_RIDGE = 30.0
_MOST_FITTED_TOKENS = 16_384
_CHUNK_CELLS = 2**21


def strength(shares: Floats) -> Floats:
    """How much a choice counts: about 1, more for a heavy one, and 0 for none."""
    return np.asarray(np.sqrt(shares * shares.shape[-1]))


def use_of(routing: Routing, width: int) -> Floats:
    """By expert, the strengths of one layer's choices, summed over the tokens."""
    values = strength(routing.shares).ravel()
    return np.asarray(np.bincount(routing.experts.ravel(), values, width), float)


def sum_by_expert(experts: Ints, values: Floats, width: int) -> Floats:
    """From [token, ..., choice] arrays to the [..., expert] sums over all tokens."""
    shape = experts.shape[1:-1]
    rows = np.arange(int(np.prod(shape))).reshape(*shape, 1)
    sums = np.bincount((rows * width + experts).ravel(), values.ravel(), rows.size * width)
    return np.asarray(sums, float).reshape(*shape, width)


class Predictor:
    """Unfitted, it expects recent use to go on. Fitting learns the departures from that."""

    def __init__(self, layers: int, width: int, lookahead: int) -> None:
        self.layers, self.width, self.lookahead = layers, width, lookahead
        self.mean = np.zeros((layers, width), np.float32)
        self.reuse = self._mixing(np.array(_UNFITTED_MIX)[:, None])
        self._ahead: Floats | None = None

    def fit(self, trace: Trace, requests: Sequence[Request]) -> None:
        if requests:
            with _one_thread():
                self._fit(trace, requests)

    def _fit(self, trace: Trace, requests: Sequence[Request]) -> None:
        tokens = sum(len(request.tokens) for request in requests)
        requests = requests[:: -(-tokens // _MOST_FITTED_TOKENS)]
        seen = [token for request in requests for token in request.tokens]
        total = sum_by_expert(trace.experts[seen], strength(trace.shares[seen]), self.width)
        self.mean = (total / len(seen)).astype(np.float32)
        # First one mix of the rates for all experts, which a few tokens are enough to settle.
        by_rate = (
            (past.reshape(-1, len(RATES), self.width).mT, use)
            for _, past, use in self._chunks(trace, requests)
        )
        pooled = ((past.reshape(1, -1, len(RATES)), use.reshape(1, -1, 1)) for past, use in by_rate)
        self.reuse = self._mixing(_ridge(pooled, _REUSE_RIDGE)[0])
        self.reuse = self.reuse + _ridge(
            ((past, use - past @ self.reuse) for _, past, use in self._chunks(trace, requests)),
            _REUSE_RIDGE,
        )
        surprises = (use - past @ self.reuse for _, past, use in self._chunks(trace, requests))
        self._ahead = _ridge(
            ((_with_layer_before(each), self._later(each)) for each in surprises), _AHEAD_RIDGE
        )

    def guesses(self, trace: Trace, requests: Sequence[Request]) -> tuple[Ints, Floats]:
        """The likeliest experts and their strengths, as [token, layer, layers ahead - 1, choice].

        A guess draws only on its request's earlier tokens, and its token's layers so far.
        """
        shape = (len(trace.experts), self.layers, self.lookahead, trace.choices)
        experts, strengths = np.zeros(shape, np.int16), np.zeros(shape, np.float16)
        count = min(trace.choices, self.width)
        for tokens, past, use in self._chunks(trace, requests):
            with _one_thread():
                expected = past @ self.reuse
                scores = self._later(expected + self.mean[:, None])
                if self._ahead is not None:
                    scores += _with_layer_before(use - expected) @ self._ahead
            scores = scores.reshape(self.layers, -1, self.lookahead, self.width).swapaxes(0, 1)
            best = np.argpartition(-scores, count - 1)[..., :count]
            experts[tokens, ..., :count] = best
            strengths[tokens, ..., :count] = np.take_along_axis(scores, best, -1).clip(0)
        return experts, strengths

    def _mixing(self, parts: Floats) -> Floats:
        """The matrices by which each expert follows its own past alone."""
        matrix = np.kron(parts, np.eye(self.width)).astype(np.float32)
        return np.broadcast_to(matrix, (self.layers, *matrix.shape))

    def _later(self, values: Floats) -> Floats:
        """For each layer, the values of the layers ahead, side by side."""
        padded = np.pad(values, ((0, self.lookahead), (0, 0), (0, 0)))
        ahead = range(1, self.lookahead + 1)
        return np.concatenate([padded[n : n + self.layers] for n in ahead], axis=2)

    def _chunks(
        self, trace: Trace, requests: Sequence[Request]
    ) -> Iterator[tuple[list[int], Floats, Floats]]:
        """Tokens, with the use before each and its own, as [layer, token, ...] less the mean."""
        order = [(token, n == 0) for each in requests for n, token in enumerate(each.tokens)]
        size = max(1, _CHUNK_CELLS // self.mean.size)
        memory = np.zeros((self.layers, len(RATES), self.width), np.float32)
        for start in range(0, len(order), size):
            tokens, firsts = map(list, zip(*order[start : start + size], strict=True))
            use = sum_by_expert(
                trace.experts[None, tokens], strength(trace.shares[None, tokens]), self.width
            )
            use = (use - self.mean).astype(np.float32)
            past = np.empty((self.layers, len(tokens), *memory.shape[1:]), np.float32)
            for position, first in enumerate(firsts):
                if first:
                    memory[:] = 0
                past[:, position] = memory
                memory += RATES * (use[position, :, None] - memory)
            yield tokens, past.reshape(self.layers, len(tokens), -1), use.swapaxes(0, 1)


def _one_thread() -> Any:
    """The products are small and many, so on a busy machine BLAS's threads mostly wait."""
    return threadpool_limits(1, "blas")


def _with_layer_before(values: Floats) -> Floats:
    return np.concatenate([values, np.pad(values[:-1], ((1, 0), (0, 0), (0, 0)))], axis=2)


def _ridge(samples: Iterator[tuple[Floats, Floats]], penalty: float) -> Floats:
    """One regression for each layer, from chunks of [layer, token, ...] inputs and outputs."""
    inputs, outputs = next(samples)
    gram, moment = inputs.mT @ inputs, inputs.mT @ outputs
    for inputs, outputs in samples:
        gram += inputs.mT @ inputs
        moment += inputs.mT @ outputs
    gram += penalty * np.eye(gram.shape[-1], dtype=np.float32)
    return np.asarray(np.linalg.solve(gram, moment), np.float32)
