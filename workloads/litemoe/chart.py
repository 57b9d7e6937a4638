"""A report as a picture."""

from matplotlib.figure import Figure

from ...models.storage import AnyPath, write
from ...optimizer.reports.figures import image_format, render
from .report import Report


def plot(report: Report, path: AnyPath) -> None:
    """Bytes and stall time beside the peers'. The suffix picks the format: .png, .svg or .pdf."""
    rows = report.rows()
    colours = ["0.65" if name in report.peers else "tab:blue" for name in rows]
    figure = Figure(figsize=(9, 1.2 + 0.35 * len(rows)), layout="constrained")
    panels = {
        "loaded (GB)": [cost.bytes / 1e9 for cost in rows.values()],
        "simulated stall (s)": [cost.stall_us / 1e6 for cost in rows.values()],
    }
    for axes, (label, values) in zip(
        figure.subplots(1, 2, sharey=True), panels.items(), strict=True
    ):
        axes.bar_label(axes.barh(list(rows), values, color=colours), fmt="%.4g", padding=3)
        axes.set(xlabel=label, xmargin=0.15, ylim=(len(rows) - 0.5, -0.5))
    figure.suptitle(f"{report.tokens} tokens, with {report.slots} of {report.experts} experts held")
    write(path, render(figure, image_format(path)))
