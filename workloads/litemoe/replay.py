"""Replay a trace's requests through our cache and its peers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...models.base import Floats, Ints
from ...models.errors import InputError
from .batching import LengthProfile, Lengths, form_batches, lengths_of
from .cache import ExpertCache
from .peers import Belady, Peers, best_first
from .predictor import Predictor, sum_by_expert
from .report import Report, report_of
from .selection import Routing
from .settings import DEFAULT_EXPERT_BYTES, Settings
from .store import Device, Store
from .trace import MOST_ROUTES, Request, Trace, join

DEFAULT_REQUESTS = 256
Batches = list[list[Request]]


def plan(
    trace: Trace,
    settings: Settings | None = None,
    *,
    fit: Trace | None = None,
    lengths: Sequence[Lengths] | None = None,
    most_lengths: int = DEFAULT_REQUESTS,
    techniques: bool = False,
) -> Report:
    """Fit on `fit`, or else on the earlier half of the requests, and run the others.

    With `lengths`, its earlier half gives the profile, and the next `most_lengths` are the
    requests, routed like the trace's tokens. With `techniques`, each also runs on top of the last.
    """
    settings = settings or Settings()
    trace, fitted, tried = _split(trace, fit)
    settings.check_tasks(trace.tasks)
    predictor = Predictor(trace.layers, trace.width, settings.lookahead)
    device = Device.of(settings, trace.width, _expert_bytes(trace, settings))
    selective = any(settings.tolerance_of(request.task) for request in tried)
    if selective and not trace.weighted:
        raise InputError("tolerance: needs gate weights, and the trace has none")
    requests, known, asked = tried, lengths_of(fitted), lengths_of(tried)
    if lengths is not None:
        half = len(lengths) // 2
        known, asked = list(lengths[:half]), list(lengths[half : half + most_lengths])
        requests = _with_lengths(trace, tried, asked)
    profile = LengthProfile(known)
    expected = [profile.predict(each.task, each.prompt) for each in asked]
    order = form_batches(expected, settings.batch, settings.max_wait)
    arrival, reordered = (
        [[requests[position] for position in batch] for batch in batches]
        for batches in (form_batches(expected, settings.batch, 0), order)
    )

    predictor.fit(trace, fitted)
    replay = Replay(trace, device, predictor, *predictor.guesses(trace, tried))
    exact = settings.model_copy(update={"tolerance": 0.0})
    cache = replay.ours(reordered, settings)
    costs = {}
    if techniques:
        unaided = exact.model_copy(update={"confidence": 1.0})
        last = cache.store.cost
        sorted_exact = replay.ours(reordered, exact).store.cost if selective else last
        in_order = sorted_exact if arrival == reordered else replay.ours(arrival, exact).store.cost
        costs = {
            "eviction": replay.ours(arrival, unaided).store.cost,
            "prefetch": in_order,
            "reordering": sorted_exact,
            "selection": last,
        }
    peers = replay.peers(arrival).costs() | {"belady": replay.belady(reordered).cost()}
    assumed = settings.assumed(device.slots / device.experts)
    if not (settings.expert_size or trace.expert_bytes):
        assumed["expert_size"] = f"{DEFAULT_EXPERT_BYTES // 2**20} MiB"
    tokens = sum(len(request.prompt) + len(request.generated) for request in requests)
    return report_of(cache, peers, order, tokens, len(fitted), assumed, costs)


def _split(trace: Trace, fit: Trace | None) -> tuple[Trace, Sequence[Request], Sequence[Request]]:
    if fit is None:
        return trace, *trace.halves()
    both, end = join([trace, fit]), len(trace.experts)
    return (
        both,
        [request for request in both.requests if request.prompt.start >= end],
        [request for request in both.requests if request.prompt.start < end],
    )


def _expert_bytes(trace: Trace, settings: Settings) -> tuple[int, ...]:
    if trace.expert_bytes and not settings.expert_size:
        return trace.expert_bytes
    return (settings.expert_size or DEFAULT_EXPERT_BYTES,) * trace.layers


def _with_lengths(
    trace: Trace, requests: Sequence[Request], lengths: Sequence[Lengths]
) -> list[Request]:
    """Requests of these lengths, each from a random place in the generated tokens of `requests`."""
    pool = [(token, request.task) for request in requests for token in request.generated]
    if not pool or not any(each.generated for each in lengths):
        raise InputError("lengths: both they and the trace must have generated tokens")
    if sum(each.generated for each in lengths) * trace.layers * trace.choices > MOST_ROUTES:
        raise InputError(f"lengths: come to more than {MOST_ROUTES} routes; take fewer requests")
    starts = np.random.default_rng(0).integers(len(pool), size=len(lengths)).tolist()
    return [
        Request(
            pool[start][1],
            range(0),
            [pool[(start + n) % len(pool)][0] for n in range(each.generated)],
        )
        for start, each in zip(starts, lengths, strict=True)
    ]


@dataclass(frozen=True)
class Replay:
    trace: Trace
    device: Device
    predictor: Predictor
    guessed: Ints
    guessed_strengths: Floats

    def ours(self, batches: Batches, settings: Settings) -> ExpertCache:
        cache = ExpertCache(Store(self.device), self.predictor, settings.confidence)
        for tokens, tasks in _passes(batches):
            allowed = np.array([settings.tolerance_of(task) for task in tasks])
            tolerances = allowed if allowed.any() else None
            experts = self.trace.experts[tokens].swapaxes(0, 1).astype(np.intp, order="C")
            shares = np.ascontiguousarray(self.trace.shares[tokens].swapaxes(0, 1))
            for layer, guess in enumerate(self._guesses(tokens)):
                cache.serve(layer, Routing(experts[layer], shares[layer]), guess, tolerances)
        return cache

    def peers(self, batches: Batches) -> Peers:
        peers, width = Peers(self.device), self.device.width
        for tokens, _ in _passes(batches):
            guesses = best_first(self._guesses(tokens)[:, 0], width)
            for needed, guessed in zip(self._needed(tokens), guesses, strict=True):
                peers.serve(needed, guessed)
        return peers

    def belady(self, batches: Batches) -> Belady:
        belady = Belady(self.device)
        for tokens, _ in _passes(batches):
            for needed in self._needed(tokens):
                belady.note(needed)
        return belady

    def _needed(self, tokens: list[int]) -> list[list[int]]:
        trace = self.trace
        return best_first(sum_by_expert(trace.experts[tokens], trace.shares[tokens], trace.width))

    def _guesses(self, tokens: list[int]) -> Floats:
        return sum_by_expert(self.guessed[tokens], self.guessed_strengths[tokens], self.trace.width)


def _passes(batches: Batches) -> Iterator[tuple[list[int], list[str]]]:
    """The tokens of each pass through the model, and their tasks. A batch runs to its end."""
    for batch in batches:
        if prompts := [token for request in batch for token in request.prompt]:
            yield prompts, [request.task for request in batch for _ in request.prompt]
        step = 0
        while batch := [request for request in batch if step < len(request.generated)]:
            yield [each.generated[step] for each in batch], [each.task for each in batch]
            step += 1
