"""Answer prompts with an offloaded model, and record a model's routing as a trace."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from ...models.errors import InputError
from .batching import LengthProfile, form_batches, lengths_of
from .blocks import find_blocks, routing_of, torch, transformers
from .offload import Offload
from .report import Report, report_of
from .selection import Routing
from .settings import DEFAULT_NEW_TOKENS, Settings
from .trace import Request, Trace


class Answer(NamedTuple):
    task: str
    prompt: Sequence[int]
    generated: Sequence[int]


def load_model(name: str) -> tuple[Any, Any]:
    """A causal language model and its tokenizer, from a folder or the Hugging Face hub."""
    try:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, use_safetensors=True)
        return model, transformers.AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise InputError(f"model: cannot load {name!r}: {error}") from None


def generate(
    model: Any,
    prompts: Sequence[tuple[str, Sequence[int]]],
    settings: Settings | None = None,
    *,
    max_new_tokens: int = DEFAULT_NEW_TOKENS,
    fit: Trace | None = None,
    device: str | None = None,
) -> tuple[list[Answer], Report]:
    """Greedy answers to (task, token ids) prompts, in their order. `fit` gives the profile too."""
    settings = settings or Settings()
    if not prompts or not all(len(ids) for _, ids in prompts):
        raise InputError("prompts: there must be some, and each must have a token")
    if max_new_tokens < 1:
        raise InputError("max_new_tokens: must be at least 1")
    settings.check_tasks(list(dict.fromkeys(task for task, _ in prompts)))
    fitted = fit.requests if fit else ()
    profile = LengthProfile(lengths_of(fitted))
    expected = [profile.predict(task, len(ids)) for task, ids in prompts]
    batches = form_batches(expected, settings.batch, settings.max_wait)
    answers: dict[int, Answer] = {}
    with Offload(model, settings, fit=fit, device=device, compare=True) as offload:
        for batch in tqdm(batches, unit="batch", disable=None, leave=False):
            tasks, ids = zip(*(prompts[position] for position in batch), strict=True)
            with offload.task(*tasks):
                generated = _generate_batch(model, ids, max_new_tokens)
            answers.update(zip(batch, map(Answer, tasks, ids, generated), strict=True))
    assumed = settings.assumed(offload.store.device.slots / offload.store.device.experts)
    report = report_of(
        offload.cache, offload.peers(), batches, offload.tokens, len(fitted), assumed
    )
    return [answers[position] for position in range(len(prompts))], report


def _generate_batch(model: Any, prompts: Sequence[Sequence[int]], most: int) -> list[list[int]]:
    longest = max(map(len, prompts))
    ids = torch.tensor([[0] * (longest - len(each)) + list(each) for each in prompts])
    mask = torch.arange(longest) >= torch.tensor([[longest - len(each)] for each in prompts])
    rows = model.generate(
        ids.to(model.device),
        attention_mask=mask.long().to(model.device),
        max_new_tokens=most,
        do_sample=False,
        num_beams=1,
    )[:, longest:].tolist()
    ends = set(np.ravel(model.generation_config.eos_token_id).tolist())
    return [
        row[: next((n + 1 for n, token in enumerate(row) if token in ends), None)] for row in rows
    ]


def record(model: Any, answers: Iterable[Answer]) -> Trace:
    """The routing of each prompt and of what was generated after it, in one pass each."""
    blocks = find_blocks(model)
    visits: list[Routing] = []
    hooks = [
        block.experts.register_forward_pre_hook(
            lambda _, inputs: visits.append(routing_of(*inputs[1:]))
        )
        for block in blocks
    ]
    requests, experts, shares, start = [], [], [], 0
    try:
        for task, prompt, generated in answers:
            ids = torch.tensor([[*prompt, *generated]], device=model.device)
            with torch.no_grad():
                model.base_model(ids, use_cache=False)
            experts.append(np.stack([visit.experts for visit in visits], axis=1).astype(np.int16))
            shares.append(np.stack([visit.shares for visit in visits], axis=1))
            requests.append(Request.of(task, start, len(prompt), start + ids.shape[1]))
            start += ids.shape[1]
            visits.clear()
    finally:
        for hook in hooks:
            hook.remove()
    if not requests:
        raise InputError("answers: there are none to record")
    return Trace(
        np.concatenate(experts),
        np.concatenate(shares),
        tuple(requests),
        tuple(map(str, range(blocks[0].width))),
        tuple(block.expert_bytes for block in blocks),
    )
