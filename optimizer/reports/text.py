"""Small pieces of wording and layout that the reports share."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from ...models.collective import Collective, GroupPattern
from ...models.job import Job
from ...models.quantities import format_size


def table(rows: Sequence[Sequence[str]], align: str) -> str:
    """Columns two spaces apart; `align` has a `<` or a `>` for each."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    specs = [f"{side}{width}" for side, width in zip(align, widths, strict=True)]
    return "\n".join("  ".join(map(format, row, specs)).rstrip() for row in rows)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("ch") else "s")


def printable(text: str) -> str:
    """A name from a file must not drive the terminal that shows it."""
    return "".join(character if character.isprintable() else "?" for character in text)


def describe(collective: Collective) -> str:
    """Such as `allreduce of 32 MB in groups of 8`."""
    size = "" if collective.size is None else f" of {format_size(collective.size)}"
    return f"{collective.kind}{size}{grouping(collective)}"


def grouping(collective: Collective) -> str:
    groups = collective.groups
    if groups is None:
        return ""
    if isinstance(groups, GroupPattern):
        words, strides = f" in groups of {groups.size}", {groups.stride}
    else:
        sizes = sorted(map(len, groups))
        span = sizes[0] if sizes[0] == sizes[-1] else f"{sizes[0]} to {sizes[-1]}"
        words = f" in {counted(len(sizes), 'group')} of {span}"
        strides = {b - a for group in (groups[0], groups[-1]) for a, b in pairwise(group)}
    # The spacing tells data-parallel groups from tensor-parallel ones of the same size.
    return f"{words}, {min(strides)} apart" if len(strides) == 1 and min(strides) > 1 else words


def label(collective: Collective) -> str:
    kind = describe(collective)
    return f"{printable(collective.name)} ({kind})" if collective.name else kind


def headline(job: Job) -> str:
    fabric, count = job.fabric, len(job.collectives)
    what = label(job.collectives[0]) if count == 1 else counted(count, "collective")
    switches = counted(len(fabric.switch_list), "switch")
    failed = f" ({len(set(fabric.failed))} failed)" if fabric.failed else ""
    return f"{what} on {counted(fabric.nodes, 'node')} and {switches}{failed}"


def assumptions(assumed: Mapping[str, str]) -> str:
    return printable(", ".join(f"{field} = {value}" for field, value in assumed.items()))
