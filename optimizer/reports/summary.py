"""What `swot solve` prints."""

from collections import defaultdict

from ...models.collective import Collective
from ...models.quantities import format_duration, format_size
from ...models.schedule import CollectiveResult, Contender, Schedule
from .bandwidth import bandwidths
from .text import assumptions, counted, describe, headline, label, printable, table

_RUNNERS_UP = 3
_MOST_ROWS = 20


def summary(schedule: Schedule, *, every_collective: bool = False) -> str:
    """A long iteration is shown by kind of collective, unless `every_collective` is set."""
    job, took = schedule.job, schedule.completion_time_us
    facts = [("Time", format_duration(took))]
    if len(job.collectives) > 1 or schedule.exposed_us < took:
        share = schedule.exposed_us / took if took else 0
        exposed = format_duration(schedule.exposed_us)
        facts.append(("Exposed", f"{exposed} of communication ({share:.1%} of the time)"))
    bound = format_duration(schedule.lower_bound_us)
    facts.append(("Lower bound", f"{bound} (gap {schedule.gap:.1%}, {schedule.status})"))
    facts += _baselines(schedule)
    if len(job.collectives) == 1:
        facts += _one_collective(job.collectives[0], schedule.collectives[0], job.fabric.nodes)
    scratch = max(result.scratch_bytes for result in schedule.collectives)
    facts += [("Scratch", f"{format_size(scratch)} per rank"), ("Schedule", contents(schedule))]
    if schedule.solve_time_s is not None:
        facts.append(("Solved in", f"{schedule.solve_time_s:.3g} s, verification included"))
    if schedule.assumed:
        facts.append(("Assumed", assumptions(schedule.assumed)))
    parts = [headline(job), table(facts, "<<")]
    if len(job.collectives) > 1:
        each = every_collective or len(job.collectives) <= _MOST_ROWS
        parts.append(_each_collective(schedule) if each else _by_kind(schedule))
    return "\n\n".join(parts)


def contents(schedule: Schedule) -> str:
    events = [event for timeline in schedule.switches for event in timeline.events]
    changes = sum(event.type == "reconfigure" for event in events)
    pieces = len(events) - changes + len(schedule.local)
    counts = {"step": len(schedule.steps), "piece": pieces, "reconfiguration": changes}
    return ", ".join(counted(count, noun) for noun, count in counts.items())


def ranked(result: CollectiveResult) -> list[Contender]:
    """Quickest first, the winner ahead of its equals, and those with only a bound last."""
    return sorted(
        result.contenders,
        key=lambda contender: (
            contender.time_us is None,
            contender.lower_bound_us if contender.time_us is None else contender.time_us,
            contender.algorithm != result.algorithm,
        ),
    )


def contender_time(contender: Contender) -> str:
    if contender.time_us is None:
        return f"at least {format_duration(contender.lower_bound_us)}"
    return format_duration(contender.time_us)


def _baselines(schedule: Schedule) -> list[tuple[str, str]]:
    baselines, took = schedule.baselines, schedule.completion_time_us

    def beside(time_us: float | None) -> str:
        if time_us is None:
            return "cannot be run"
        return format_duration(time_us) + (f" ({time_us / took:.2f}x)" if took else "")

    return [
        ("One-shot", beside(baselines.one_shot_us)),
        ("Strawman", beside(baselines.strawman_us)),
        ("Ideal", beside(baselines.ideal_us)),
    ]


def _one_collective(
    collective: Collective, result: CollectiveResult, nodes: int
) -> list[tuple[str, str]]:
    facts = [("Algorithm", printable(result.algorithm))] if result.algorithm else []
    others = [other for other in ranked(result) if other.algorithm != result.algorithm]
    for place, other in enumerate(others[:_RUNNERS_UP]):
        text = f"{printable(other.algorithm)}: {contender_time(other)}"
        facts.append(("" if place else "Runners-up", text))
    if rates := bandwidths(collective, nodes, _duration(result)):
        facts.append(("Bandwidth", f"algbw {rates.algbw:.2f} GB/s, busbw {rates.busbw:.2f} GB/s"))
    return facts


def _duration(result: CollectiveResult) -> float:
    return result.end_us - result.ready_us


def _each_collective(schedule: Schedule) -> str:
    job = schedule.job
    rows = [("#", "Collective", "Algorithm", "Ready", "Time", "algbw GB/s", "busbw GB/s")]
    for index, (collective, result) in enumerate(
        zip(job.collectives, schedule.collectives, strict=True)
    ):
        rates = bandwidths(collective, job.fabric.nodes, _duration(result))
        time_us = collective.delay if collective.kind == "compute" else _duration(result)
        ready_us = result.end_us - time_us
        algbw, busbw = (f"{rate:.2f}" for rate in rates) if rates else ("", "")
        algorithm = printable(result.algorithm or "")
        times = format_duration(max(ready_us, 0)), format_duration(time_us)
        rows.append((str(index), label(collective), algorithm, *times, algbw, busbw))
    return table(rows, "><<>>>>")


def _by_kind(schedule: Schedule) -> str:
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for collective, result in zip(schedule.job.collectives, schedule.collectives, strict=True):
        if collective.kind != "compute":
            times[describe(collective), printable(result.algorithm or "")].append(_duration(result))
    longest = sorted(times.items(), key=lambda item: -sum(item[1]))
    rows = [("Count", "Collective", "Algorithm", "Mean time", "Total")]
    for kind, spans in longest[:_MOST_ROWS]:
        mean, total = format_duration(sum(spans) / len(spans)), format_duration(sum(spans))
        rows.append((str(len(spans)), *kind, mean, total))
    rest = sum(len(spans) for _, spans in longest[_MOST_ROWS:])
    return table(rows, "><<>>") + (f"\nand {counted(rest, 'more collective')}" if rest else "")
