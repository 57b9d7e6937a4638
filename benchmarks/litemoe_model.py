"""Perplexity against bytes on a real model, decoding token by token from a real bounded store.

    python -m benchmarks.litemoe_model TEXT [--runs 50%:1:0 50%:1:0.03 ...]

TEXT has a document on each line. The predictor is fitted on the first ones and the last ones are
scored. A run is MEMORY:BATCH:TOLERANCE, with `:skip` added to forbid replacing. Finished runs are
kept in --out, so that a series can be taken in parts; with no --runs they are only shown.
"""

import argparse
import json
import math
import time
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure

from swot.workloads import litemoe

MODEL = "ibm-granite/granite-3.1-1b-a400m-instruct"
PROMPT_TOKENS = 16
FITTED_DOCUMENTS = 24
QUESTIONS = ["Why is the sky blue?", "Write a Python function that reverses a string."]
Row = dict[str, Any]


def same_tokens(model: Any, tokenizer: Any, new_tokens: int = 48) -> Row:
    """Greedy answers alone and in a padded batch, from the model itself and from a 25% store."""
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    tokenizer.padding_side = "left"
    options = {"max_new_tokens": new_tokens, "do_sample": False}
    options |= {"output_logits": True, "return_dict_in_generate": True}
    row = {"tokens": 0, "same_tokens": True, "same_logits": True}
    for batch in (chats[:1], chats):
        inputs = tokenizer.apply_chat_template(
            batch, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        plain = model.generate(**inputs, **options)
        with litemoe.Offload(model, litemoe.Settings(memory="25%")):
            stored = model.generate(**inputs, **options)
        row["tokens"] += len(batch) * len(plain.logits)
        row["same_tokens"] &= torch.equal(plain.sequences, stored.sequences)
        row["same_logits"] &= all(map(torch.equal, plain.logits, stored.logits))
    return row


def decode(model: Any, ids: torch.Tensor) -> torch.Tensor:
    """The logits for each token after the prompt, feeding the true tokens one at a time."""
    output = model(ids[:, :PROMPT_TOKENS], use_cache=True)
    logits = []
    torch.backends.mkldnn.enabled = len(ids) > 1  # on one row, oneDNN takes twice as long
    for position in range(PROMPT_TOKENS, ids.shape[1] - 1):
        cache = output.cache
        output = model(ids[:, position : position + 1], cache=cache, use_cache=True)
        logits.append(output.logits[:, 0])
    torch.backends.mkldnn.enabled = True
    return torch.stack(logits, dim=1)


def measure(
    model: Any, ids: torch.Tensor, plain: list[torch.Tensor], fit: litemoe.Trace, run: str
) -> Row:
    memory, batch, tolerance, *skip = run.split(":")
    settings = litemoe.Settings(memory=memory, tolerance=tolerance)
    with litemoe.Offload(model, settings, fit=fit, compare=True, replace=not skip) as offload:
        logits = [row for part in ids.split(int(batch)) for row in decode(model, part)]
    losses, rises, divergences = [], [], []
    for document, ours, theirs in zip(ids, logits, plain, strict=True):
        ours, theirs = ours.float().log_softmax(-1), theirs.float().log_softmax(-1)
        truth = document[PROMPT_TOKENS + 1 :, None]
        losses.append(-ours.gather(1, truth).mean())
        rises.append((theirs - ours).gather(1, truth).mean())
        divergences.append((theirs.exp() * (theirs - ours)).sum(-1).mean())
    rise = torch.stack(rises)
    costs = offload.peers() | {"litemoe": offload.cost}
    return {
        "series": f"{memory} memory, batch {batch}" + (", skip only" if skip else ""),
        "tolerance": float(tolerance),
        "scored_tokens": sum(map(len, logits)),
        "perplexity": math.exp(torch.stack(losses).mean()),
        "rise": math.expm1(rise.mean()),
        "rise_error": float(rise.std() / len(rise) ** 0.5),
        "kl": float(torch.stack(divergences).mean()),
        "mb_per_token": {name: c.bytes / offload.tokens / 1e6 for name, c in costs.items()},
        "stall_ms_per_token": {
            name: c.stall_us / offload.tokens / 1e3 for name, c in costs.items()
        },
    }


def share(row: Row, name: str = "litemoe") -> float:
    return row["mb_per_token"][name] / row["mb_per_token"]["lru_prefetch"]


def show(rows: list[Row], image: Path) -> None:
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots()
    rows = sorted(rows, key=lambda row: (row["series"], row["tolerance"]))
    for series, group in groupby(rows, key=lambda row: row["series"]):
        own = list(group)
        print(series)
        for row in own:
            print(
                f"  tolerance {row['tolerance']:<5} {row['scored_tokens']} tokens, perplexity "
                f"{row['perplexity']:.2f} ({row['rise']:+.1%} ± {row['rise_error']:.1%}), KL "
                f"{row['kl']:.3f}, {share(row):.0%} of lru_prefetch's bytes\n    MB, stall ms:",
                *(
                    f"{name} {size:.1f}, {row['stall_ms_per_token'][name]:.2f};"
                    for name, size in row["mb_per_token"].items()
                ),
            )
        x, y = [100 * share(row) for row in own], [100 * row["rise"] for row in own]
        errors = [100 * row["rise_error"] for row in own]
        axes.errorbar(x, y, errors, marker="o", capsize=3, label=series)
        for row, point in zip(own, zip(x, y, strict=True), strict=True):
            axes.annotate(f"{row['tolerance']:g}", point, (5, 4), textcoords="offset points")
    axes.plot(100, 0, "ks", label="LRU with prefetch")
    axes.fill_between([0, 50], -1, 2, color="tab:green", alpha=0.12, label="target")
    axes.set(xlabel="bytes loaded, % of LRU with prefetch at the same memory and batch")
    axes.set(ylabel="rise in perplexity, % (± one standard error)", xlim=(0, 105))
    axes.set_title("Perplexity against bytes; each point shows its tolerance")
    axes.legend()
    figure.savefig(image, dpi=110)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--runs", nargs="*", default=[])
    parser.add_argument("--documents", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=112, help="of each document")
    parser.add_argument("--same-tokens", action="store_true", help="check exact mode first")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out/litemoe_model.json"))
    options = parser.parse_args()
    options.out.parent.mkdir(parents=True, exist_ok=True)
    rows = json.loads(options.out.read_text()) if options.out.exists() else {}
    if options.runs or options.same_tokens:
        model, tokenizer = litemoe.load_model(options.model)
    if options.same_tokens:
        print("exact mode:", same_tokens(model, tokenizer), flush=True)
    if options.runs:
        lines = dict.fromkeys(options.text.read_text().splitlines())
        encoded = tokenizer(list(lines))["input_ids"]
        documents = [ids[: options.tokens] for ids in encoded if len(ids) >= options.tokens]
        if len(documents) < FITTED_DOCUMENTS + options.documents:
            parser.error(f"TEXT has only {len(documents)} lines of {options.tokens} tokens")
        answers = [litemoe.Answer("text", [], ids) for ids in documents[:FITTED_DOCUMENTS]]
        fit, ids = litemoe.record(model, answers), torch.tensor(documents[-options.documents :])
        plain = [row for part in ids.split(4) for row in model(part).logits[:, PROMPT_TOKENS:-1]]
        for run in options.runs:
            start = time.process_time()
            rows[run] = measure(model, ids, plain, fit, run)
            options.out.write_text(json.dumps(rows, indent=1))
            print(f"{run} took {time.process_time() - start:.0f} s", flush=True)
    if rows:
        show(list(rows.values()), options.out.with_suffix(".png"))


if __name__ == "__main__":
    main()
