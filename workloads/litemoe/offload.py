"""Run a Hugging Face MoE model with only some of its experts on the device."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Self

import numpy as np

from ...models.base import Floats
from ...models.errors import InputError
from .blocks import find_blocks, routing_of, to_numpy, torch
from .cache import ExpertCache
from .peers import Belady, Peers, best_first
from .predictor import Predictor, use_of
from .selection import Routing
from .settings import Settings
from .store import Cost, Device
from .tensor_store import TensorStore
from .trace import Trace


class Offload:
    """Changes `model` in place until `close()`: call it, and its `generate`, as usual.

    The experts stay in host memory and the rest goes to `device`. `fit` is a trace of the same
    model on other requests. With `compare`, the peers' loads for the same routes are counted too,
    which takes memory with every pass. Without `replace`, absent experts are only ever skipped.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        settings: Settings | None = None,
        *,
        fit: Trace | None = None,
        device: str | None = None,
        compare: bool = False,
        replace: bool = True,
    ) -> None:
        self.settings = settings = settings or Settings()
        self._blocks = blocks = find_blocks(model)
        if "forward" in vars(blocks[0].experts):
            raise InputError("model: is already offloaded; close that first")
        if settings.expert_size:
            raise InputError("expert_size: is only for traces; a model's experts have their own")
        width = blocks[0].width
        shape = Device.of(settings, width, tuple(block.expert_bytes for block in blocks))
        predictor = Predictor(len(blocks), width, settings.lookahead)
        if fit is not None:
            if fit.layers != len(blocks) or fit.expert_names != tuple(map(str, range(width))):
                raise InputError(
                    f"fit: has {fit.layers} layers of {fit.width} experts, and the model has "
                    f"{len(blocks)} of {width}, numbered from 0"
                )
            predictor.fit(fit, fit.requests)
        try:
            place = torch.device(device or next(model.parameters()).device)
            self.store = TensorStore(shape, blocks, place)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"device: {error}") from None
        self.cache = ExpertCache(self.store, predictor, settings.confidence)
        self.tokens = 0
        self._replace, self._tasks = replace, tuple[str | None, ...]([None])
        self._peers = (Peers(shape), Belady(shape)) if compare else None
        self._homes = [(each, each.device) for each in chain(model.parameters(), model.buffers())]
        hosted = {id(weight) for block in blocks for weight in block.weights.values()}
        for tensor, _ in self._homes:
            tensor.data = tensor.data.to("cpu" if id(tensor) in hosted else place)
        for layer, block in enumerate(blocks):
            block.experts.forward = partial(self._forward, layer)

    @property
    def cost(self) -> Cost:
        """What has been copied into the store so far."""
        return self.store.cost

    def peers(self) -> dict[str, Cost]:
        if self._peers is None:
            raise InputError("compare: must be set for the peers to be counted")
        return self._peers[0].costs() | {"belady": self._peers[1].cost()}

    @contextmanager
    def task(self, *names: str) -> Iterator[None]:
        """Use the tolerance of one task, or of one task for each row of the batch."""
        before, self._tasks = self._tasks, names or (None,)
        try:
            yield
        finally:
            self._tasks = before

    def close(self) -> None:
        """Give the model its own experts back, and put its weights where they were."""
        for block in self._blocks:
            vars(block.experts).pop("forward", None)
        for tensor, home in self._homes:
            tensor.data = tensor.data.to(home)
        self.store.pool.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @torch.no_grad()
    def _forward(
        self, layer: int, hidden: torch.Tensor, chosen: torch.Tensor, weights: torch.Tensor
    ) -> torch.Tensor:
        self.tokens += len(hidden) if layer == 0 else 0
        exact, guess = routing_of(chosen, weights), self._guess(layer, hidden)
        tolerances, every_share = self._tolerances(len(hidden)), None
        if tolerances is not None and self._replace:
            every_share = self._every_share(layer, hidden, exact)
        routing = self.cache.serve(layer, exact, guess, tolerances, every_share)
        if self._peers:
            width = self.store.device.width
            use = use_of(exact, width)
            needed, guessed = best_first(np.stack([use, guess[0]]), layer * width)
            self._peers[0].serve(needed, guessed)
            self._peers[1].note(needed)
        if routing is not exact:
            scale = torch.from_numpy(routing.shares / exact.shares).to(weights.device)
            weights = (weights * scale).to(weights.dtype)
        return self.store.compute(layer, hidden, routing, weights)

    def _guess(self, layer: int, hidden: torch.Tensor) -> Floats:
        """A hidden state changes little from layer to layer, so ask the later routers now."""
        guess = np.zeros((self.settings.lookahead, self.store.device.width))
        for row, block in zip(guess, self._blocks[layer + 1 :], strict=False):
            _, weights, chosen = block.router.forward(hidden)  # past the hooks that record routing
            row[:] = use_of(routing_of(chosen, weights), len(row))
        return guess

    def _tolerances(self, tokens: int) -> Floats | None:
        by_row = np.array([self.settings.tolerance_of(task) for task in self._tasks])
        if tokens % len(by_row):
            raise InputError(f"task: {len(by_row)} names do not fit the rows of this batch")
        return by_row.repeat(tokens // len(by_row)) if by_row.any() else None

    def _every_share(self, layer: int, hidden: torch.Tensor, routing: Routing) -> Floats | None:
        """None for a router whose weights are no softmax: what it would give others is unknown."""
        logits = to_numpy(self._blocks[layer].router.forward(hidden)[0])
        scores = np.exp(logits - logits.max(axis=1, keepdims=True))
        own = np.take_along_axis(scores, routing.experts, axis=1)
        total = own.sum(axis=1, keepdims=True)
        return scores / total if np.allclose(own / total, routing.shares, 0.02, 1e-4) else None
