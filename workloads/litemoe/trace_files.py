"""Traces to and from files."""

import io
import zipfile
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np

from ...models.base import Ints
from ...models.errors import InputError
from ...models.storage import AnyPath, naming, read_text, write
from .route_table import read_routes
from .trace import Request, Trace, check_shape, join, shares_of

FORMAT = 1
TEXT_BYTES = 2**27
ARRAY_BYTES = 2**30


def load_trace(path: AnyPath, *more: AnyPath) -> Trace:
    """Read NumPy archives (.npz) or separated text. A file's name is its task, by default."""
    return join([_load(each) for each in (path, *more)])


def save_trace(trace: Trace, path: AnyPath) -> None:
    tokens = [token for request in trace.requests for token in request.tokens]
    arrays = {
        "format": np.array(FORMAT),
        "experts": np.where(trace.shares > 0, trace.experts, -1)[tokens],
        "offsets": np.cumsum([0, *(len(request.tokens) for request in trace.requests)]),
        "prompt_lengths": np.array([len(request.prompt) for request in trace.requests]),
        "tasks": np.array([request.task for request in trace.requests]),
        "expert_count": np.array(trace.width),
    }
    if trace.weighted:
        arrays["weights"] = trace.shares[tokens]
    if trace.expert_bytes:
        arrays["expert_bytes"] = np.array(trace.expert_bytes)
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    write(path, file.getvalue())


def task_of(path: AnyPath) -> str:
    return Path(path).name.split(".")[0]


def _load(path: AnyPath) -> Trace:
    task = task_of(path)
    with naming(path):
        if Path(path).suffix.lower() == ".npz":
            return _from_arrays(_read_arrays(path), task)
        return read_routes(read_text(path, TEXT_BYTES), task)


def _read_arrays(path: AnyPath) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > ARRAY_BYTES:
                raise InputError(f"unpacks to more than the limit of {ARRAY_BYTES // 2**20} MiB")
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
            }
    except (OSError, InputError):
        raise
    except Exception as error:  # numpy parses a header as Python, with errors of many types
        raise InputError(f"is not a sound NumPy archive: {error}") from None


def _whole(arrays: Mapping[str, np.ndarray], name: str, *shapes: tuple[int, ...]) -> Ints:
    values = arrays[name]
    if values.dtype.kind not in "iu" or values.shape not in shapes:
        raise InputError(f"`{name}` must be whole numbers, of shape {shapes[0]}")
    return values.astype(np.int64)


def _from_arrays(arrays: Mapping[str, np.ndarray], task: str) -> Trace:
    if "format" in arrays and (version := _whole(arrays, "format", ())) != FORMAT:
        raise InputError(f"has format {version}, and this release reads format {FORMAT}")
    if "experts" not in arrays:
        raise InputError(f"has no array `experts`, only: {', '.join(list(arrays)[:10])}")
    ids = arrays["experts"]
    if ids.ndim != 3 or ids.dtype.kind not in "iu":
        raise InputError("`experts` must be whole numbers, of shape (tokens, layers, choices)")
    chosen = ids >= 0
    if not chosen.any():
        raise InputError("holds no routes")
    known = np.unique(ids[chosen])
    width = int(_whole(arrays, "expert_count", ())) if "expert_count" in arrays else len(known)
    tokens, layers, choices = ids.shape
    check_shape(tokens, layers, choices, width)
    if "expert_count" in arrays:
        if known[-1] >= width:
            raise InputError(f"`experts` names expert {known[-1]}, but `expert_count` is {width}")
        known = np.arange(width)

    name = next((name for name in ("weights", "weights_e4") if name in arrays), None)
    weights = arrays[name] if name else np.ones(ids.shape, np.float32)
    if weights.shape != ids.shape or weights.dtype.kind not in "iuf":
        raise InputError(f"`{name}` must be numbers, of the shape of `experts`: {ids.shape}")
    weights = np.where(chosen, weights, 0).astype(np.float32)
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise InputError(f"`{name}` must be finite and not negative")

    sizes = None
    if "expert_bytes" in arrays:
        given = _whole(arrays, "expert_bytes", (ids.shape[1],), ())
        if given.min() <= 0:
            raise InputError("`expert_bytes` must be above 0")
        sizes = tuple(np.broadcast_to(given, ids.shape[1]).tolist())
    return Trace(
        np.searchsorted(known, ids).astype(np.int16),
        shares_of(weights, chosen),
        _requests(arrays, tokens, task),
        tuple(map(str, known)),
        sizes,
        name is not None,
    )


def _requests(arrays: Mapping[str, np.ndarray], tokens: int, task: str) -> tuple[Request, ...]:
    offsets = [0]
    if "offsets" in arrays:
        offsets = _whole(arrays, "offsets", (arrays["offsets"].size,)).tolist()
    if offsets[-1:] != [tokens]:
        offsets.append(tokens)
    lengths = np.diff(offsets)
    if offsets[0] != 0 or lengths.min() < 0:
        raise InputError(f"`offsets` must rise from 0 to the number of tokens, {tokens}")
    prompts: Ints = np.zeros_like(lengths)
    if "prompt_lengths" in arrays:
        prompts = _whole(arrays, "prompt_lengths", lengths.shape)
        if prompts.min() < 0 or (prompts > lengths).any():
            raise InputError("`prompt_lengths` must lie between 0 and each request's length")
    tasks = arrays.get("tasks", np.full(len(lengths), task))
    if tasks.shape != lengths.shape:
        raise InputError(f"`tasks` must name the task of each of the {len(lengths)} requests")
    return tuple(
        Request.of(own_task, start, int(prompt), stop)
        for own_task, prompt, (start, stop) in zip(
            tasks.astype(str).tolist(), prompts, pairwise(offsets), strict=True
        )
        if stop > start
    )
