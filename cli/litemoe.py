"""`swot litemoe`: replay a routing trace, or run a model, with a bounded expert store."""

import argparse
import json
import sys
from pathlib import Path

from ..models.errors import InputError
from ..models.files import load_fabric
from ..models.storage import check_writable, naming, read_text, write
from ..workloads import litemoe
from ..workloads.litemoe.jobs import DEFAULT_FABRIC, DEFAULT_HIDDEN
from ..workloads.litemoe.replay import DEFAULT_REQUESTS
from ..workloads.litemoe.report import summary
from ..workloads.litemoe.settings import DEFAULT_NEW_TOKENS
from ..workloads.litemoe.trace_files import task_of

_SETTINGS = {
    "memory": ("SIZE", "device memory for experts: '4 GB', or a share of all (default: 25%%)"),
    "batch": ("N", "requests that run together (default: 1)"),
    "max_wait": ("N", "batches by which reordering may delay a request (default: 3)"),
    "lookahead": ("N", "layers to predict ahead (default: 3)"),
    "confidence": ("P", "prefetch guesses at least this likely; 1 for none (default: 0.6)"),
    "expert_size": ("SIZE", "of one expert (default: the trace's, or 16 MiB)"),
    "bandwidth": ("RATE", "from host to device (default: 25 GB/s)"),
    "layer_time": ("TIME", "to compute one layer (default: 1 ms)"),
}
_PROMPT_FILE_BYTES = 2**26
# Options that mean nothing without another.
_NEEDS = {
    "requests": "lengths", "fabric": "job", "hidden": "job", "group_size": "job",
    "max_new_tokens": "model", "device": "model", "record": "model",
}  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("traces", nargs="+", metavar="TRACE", help="routing traces; with --model, prompt files")
    add(
        "--tolerance",
        action="append",
        metavar="[TASK=]SHARE",
        help="gate weight that a token may lose in a layer; repeat by task (default: exact)",
    )
    for name, (metavar, purpose) in _SETTINGS.items():
        add(_flag(name), metavar=metavar, help=purpose)
    add("--fit", action="append", metavar="TRACE", help="fit on this, not on the earlier half")
    add("--lengths", metavar="FILE", help="take the requests' lengths from this table")
    add("--requests", type=int, metavar="N", help=f"of those to run (default: {DEFAULT_REQUESTS})")
    add("--techniques", action="store_true", help="show each technique's share too")
    add("--json", action="store_true", help="print the report as JSON")
    add("--plot", metavar="FILE", help="draw the report (.png, .svg or .pdf)")
    add = parser.add_argument_group("expert parallelism").add_argument
    add("--job", metavar="FILE", help="write the trace's alltoallv job")
    add("--fabric", metavar="FILE", help=f"its fabric (default: {json.dumps(DEFAULT_FABRIC)})")
    add("--hidden", type=int, metavar="N", help=f"values in a token (default: {DEFAULT_HIDDEN})")
    add("--group-size", type=int, metavar="N", help="nodes that share the experts (default: most)")
    add = parser.add_argument_group("a real model (needs the extra `moe`)").add_argument
    add("--model", metavar="NAME", help="Hugging Face name or folder; answers a prompt per line")
    add("--max-new-tokens", type=int, metavar="N", help=f"(default: {DEFAULT_NEW_TOKENS})")
    add("--device", help="torch device for the store and the dense weights (default: cpu)")
    add("--record", metavar="FILE", help="save the routing as a trace (.npz)")


def run(options: argparse.Namespace) -> int:
    _check(options)
    given = {name: getattr(options, name) for name in _SETTINGS}
    settings = litemoe.Settings.model_validate(given | {"tolerance": _tolerance(options.tolerance)})
    fit = litemoe.load_trace(*options.fit) if options.fit else None
    answers: list[str] = []
    if options.model:
        answers, report = _generate(options, settings, fit)
    else:
        report = _replay(options, settings, fit)
    if options.plot:
        litemoe.plot(report, options.plot)
    if options.json:
        text = json.dumps(report.model_dump() | ({"answers": answers} if answers else {}), indent=2)
    else:
        text = "\n".join([*map(repr, answers), summary(report)])
    print(text, file=sys.stderr if options.job == "-" else sys.stdout)
    return 0


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check(options: argparse.Namespace) -> None:
    for name, needed in _NEEDS.items():
        if getattr(options, name) is not None and not getattr(options, needed):
            raise InputError(f"{_flag(name)} needs {_flag(needed)}")
    for name in ("lengths", "techniques", "job") if options.model else ():
        if getattr(options, name):
            raise InputError(f"{_flag(name)} is for traces; save one with --record and pass that")
    if options.record and not options.record.lower().endswith(".npz"):
        raise InputError("--record: the name must end in .npz")
    if options.plot:
        from ..optimizer.reports.figures import image_format

        image_format(options.plot)
    if options.requests is not None and options.requests < 1:
        raise InputError("--requests: must be at least 1")
    tried = {Path(path).resolve() for path in options.traces}
    fitted = {Path(path).resolve() for path in options.fit or ()}
    if tried & fitted:
        raise InputError("--fit: must hold other requests than those that are tried")
    for path in filter(None, (options.job, options.plot, options.record)):
        check_writable(path, [*tried, *fitted, options.lengths, options.fabric])


def _tolerance(given: list[str] | None) -> str | dict[str, str] | None:
    if not given:
        return None
    by_task = {task.strip(): share for task, _, share in (each.rpartition("=") for each in given)}
    if "" in by_task and len(given) > 1:
        raise InputError("--tolerance: give one share for all tasks, or TASK=SHARE for each")
    return by_task.get("", by_task)


def _replay(
    options: argparse.Namespace, settings: litemoe.Settings, fit: litemoe.Trace | None
) -> litemoe.Report:
    trace, lengths, job, assumed = litemoe.load_trace(*options.traces), None, None, {}
    if options.lengths:
        lengths = litemoe.load_lengths(options.lengths)
    if options.job:
        fabric = load_fabric(options.fabric) if options.fabric else None
        hidden = DEFAULT_HIDDEN if options.hidden is None else options.hidden
        job = litemoe.expert_parallel_job(
            trace, fabric, hidden=hidden, group_size=options.group_size
        )
        defaults = {"fabric": json.dumps(DEFAULT_FABRIC), "hidden": str(DEFAULT_HIDDEN)}
        assumed = {name: text for name, text in defaults.items() if getattr(options, name) is None}
    report = litemoe.plan(
        trace,
        settings,
        fit=fit,
        lengths=lengths,
        most_lengths=options.requests or DEFAULT_REQUESTS,
        techniques=options.techniques,
    )
    if job:
        write(options.job, job.model_dump_json(exclude_unset=True) + "\n")
    return report.model_copy(update={"assumed": report.assumed | assumed})


def _generate(
    options: argparse.Namespace, settings: litemoe.Settings, fit: litemoe.Trace | None
) -> tuple[list[str], litemoe.Report]:
    texts = []
    for path in options.traces:
        with naming(path):
            lines = read_text(path, _PROMPT_FILE_BYTES).splitlines()
        texts += [(task_of(path), line) for line in lines if line.strip()]
    model, tokenizer = litemoe.load_model(options.model)

    def encode(text: str) -> list[int]:
        if not tokenizer.chat_template:
            return list(tokenizer(text)["input_ids"])
        chat = [{"role": "user", "content": text}]
        return list(tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"])

    most = options.max_new_tokens
    answers, report = litemoe.generate(
        model,
        [(task, encode(text)) for task, text in texts],
        settings,
        max_new_tokens=DEFAULT_NEW_TOKENS if most is None else most,
        fit=fit,
        device=options.device,
    )
    if options.record:
        litemoe.save_trace(litemoe.record(model, answers), options.record)
    return [tokenizer.decode(each.generated, skip_special_tokens=True) for each in answers], report
