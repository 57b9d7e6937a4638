"""What the charts share. They use no pyplot, so they need no display and keep no state."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from ...models.errors import InputError
from ...models.storage import AnyPath

IMAGE_FORMATS = ("svg", "png", "pdf")
COLOURS = (
    "#4c78a8", "#f58518", "#54a24b", "#e45756", "#72b7b2", "#b279a2",
    "#eeca3b", "#ff9da6", "#9d755d", "#9ecae9", "#88d27a", "#d6a5c9",
)  # fmt: skip


def image_format(path: AnyPath) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in IMAGE_FORMATS:
        raise InputError(f"{path}: a chart's name must end in .svg, .png or .pdf")
    return suffix


def render(figure: Figure, image_format: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=image_format, dpi=130)
    return buffer.getvalue()


def literal(text: str) -> str:
    """Matplotlib reads what lies between dollar signs as mathematics."""
    return text.replace("$", r"\$")
