"""`swot pacer`: partitions and caches for sampled GNN training."""

from argparse import ArgumentParser, Namespace

from .graph_options import add_graph_arguments, byte_lines, prepare, save_job, settings_of, show


def add_arguments(parser: ArgumentParser) -> None:
    add_graph_arguments(parser, "pacer")
    from ..workloads.pacer.traffic import STEPS

    parser.add_argument("--train", metavar="FILE", help="the training vertices, one id a line")
    parser.add_argument(
        "--steps", type=int, default=STEPS, metavar="N",
        help=f"minibatches that each part runs for the count (default: {STEPS})",
    )  # fmt: skip


def run(options: Namespace) -> int:
    from ..workloads import pacer
    from ..workloads.graphs.chart import save_bars
    from ..workloads.pacer.traffic import check_steps, static_plan_bytes

    settings = settings_of(options, pacer.Settings)
    check_steps(options.steps)
    fabric = prepare(options, settings.parts, options.train)
    edges = pacer.read_edges(options.edges, columns=options.columns)
    train = pacer.read_vertices(options.train, edges) if options.train else None
    plan = pacer.plan(edges, settings, train)
    task = plan.task
    if options.train:  # the share is then a fact of the input, and no assumption
        settings = settings.model_copy(update={"train_share": len(task.train) / task.vertices})
    if options.output:
        plan.save(options.output)

    traffic, baselines = pacer.measure(plan, options.steps), pacer.baselines(plan, options.steps)
    static, hindsight = static_plan_bytes(plan, options.steps)
    ours = {"pacer": traffic.bytes, "pacer_without_loader": static}
    if options.job:
        save_job(options.job, traffic.job(fabric))
    if options.plot:
        megabytes = {name: size / 1e6 for name, size in (ours | baselines).items()}
        title = f"{settings.parts} parts, {settings.cache:.0%} cache, {traffic.steps} steps"
        save_bars(options.plot, title, {"remote features (MB)": megabytes})

    report = {
        "bytes": traffic.bytes,
        "baselines": baselines,
        "static_bytes": static,
        "static_hindsight_bytes": hindsight,
        "device_bytes": traffic.device_bytes,
        "gathered_rows": traffic.gathered_rows.tolist(),
        "steps": traffic.steps,
        "steps_per_epoch": task.steps,
        "vertices": task.vertices,
        "edges": task.graph.nnz // (1 if settings.directed else 2),
        "training_vertices": len(task.train),
    }
    lines = [
        f"{task.vertices:,} vertices, {report['edges']:,} edges, {len(task.train):,} training "
        f"vertices, {settings.parts} parts, {task.cache_rows:,} cached rows on each",
        f"Remote features in {traffic.steps} steps (an epoch has {task.steps}):",
        *(f"  {name:<23} {text}" for name, text in byte_lines(ours, baselines).items()),
    ]
    show(options, report, settings, lines)
    return 0
