"""What `swot compare` prints: how each algorithm does on each collective, alone on the fabric."""

from typing import Any

from ...models.quantities import format_duration
from ...models.schedule import Schedule
from .bandwidth import bandwidths
from .summary import contender_time, ranked
from .text import assumptions, describe, headline, printable, table


def comparison(schedule: Schedule) -> str:
    job = schedule.job
    parts = [headline(job)]
    contested = [index for index, result in enumerate(schedule.collectives) if result.contenders]
    for index in contested:
        if len(job.collectives) > 1:
            parts.append(f"Collective {index}, alone: {describe(job.collectives[index])}")
        parts.append(_contenders(schedule, index))
    if not contested:
        parts.append("No collective here has a choice of algorithm.")
    ending = (
        f"Time {format_duration(schedule.completion_time_us)}; "
        f"no schedule can take less than {format_duration(schedule.lower_bound_us)}."
    )
    if schedule.assumed:
        ending += f"\nAssumed {assumptions(schedule.assumed)}."
    return "\n\n".join([*parts, ending])


def comparison_records(schedule: Schedule) -> list[dict[str, Any]]:
    return [
        {"collective": index, "chosen": contender.algorithm == result.algorithm}
        | contender.model_dump()
        for index, result in enumerate(schedule.collectives)
        for contender in ranked(result)
    ]


def _contenders(schedule: Schedule, index: int) -> str:
    result, job = schedule.collectives[index], schedule.job
    contenders = ranked(result)
    best = contenders[0].time_us
    rows = [("", "Algorithm", "Time", "Over best", "Its bound", "busbw GB/s")]
    for contender in contenders:
        time_us = contender.time_us or 0
        rates = bandwidths(job.collectives[index], job.fabric.nodes, time_us)
        rows.append(
            (
                "*" if contender.algorithm == result.algorithm else "",
                printable(contender.algorithm),
                contender_time(contender),
                f"{time_us / best:.2f}x" if best and time_us else "",
                format_duration(contender.lower_bound_us),
                f"{rates.busbw:.2f}" if rates else "",
            )
        )
    return table(rows, "<<>>>>")
