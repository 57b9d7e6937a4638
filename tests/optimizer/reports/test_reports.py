import json
import re
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
from command_line import EXAMPLES, PAPER
from matplotlib.colors import to_rgb

from swot import Collective, Job, load, solve
from swot.models.sweep import Sweep
from swot.optimizer.reports.bandwidth import bandwidths
from swot.optimizer.reports.figures import COLOURS
from swot.optimizer.reports.gantt import gantt, gantt_figure
from swot.optimizer.reports.perfetto import perfetto
from swot.optimizer.reports.summary import summary
from swot.optimizer.reports.sweep_plot import sweep_figure
from swot.optimizer.reports.tracks import Phase, lanes
from swot.optimizer.sweep import Outcome

FABRIC = {"nodes": 4, "switches": 1, "bandwidth": "8 Gbps", "reconfiguration": "90 us"}
RING = {"kind": "allgather", "size": "40 kB", "algorithm": "ring"}


def solved(*collectives):
    return solve(Job.model_validate({"fabric": FABRIC, "collectives": collectives}))


@pytest.fixture(scope="module")
def iteration():
    return solve(load(EXAMPLES / "iteration.yaml"))


@pytest.mark.parametrize(
    ("kind", "busbw"), [("allreduce", 1.5), ("allgather", 0.75), ("alltoall", 0.75), ("reduce", 1)]
)
def test_bus_bandwidth_counts_the_group_not_the_fabric(kind, busbw):
    collective = Collective(kind=kind, size="1 MB", groups={"size": 4})
    assert bandwidths(collective, nodes=64, time_us=1000) == (1, busbw)


def test_a_summary_gives_each_collectives_time_and_what_is_exposed():
    # Three steps of 10 kB at 1 kB/us, each with 20 us of latency.
    schedule = solved(RING | {"name": "first"}, RING | {"delay": "820 us"})
    text = summary(schedule)
    assert re.search(r"Exposed +180 us of communication \(18.0%", text)
    assert re.search(r"0 +first \(allgather of 40 kB\) +ring +0 us +90 us", text)
    assert re.search(r"1 +allgather of 40 kB +ring +910 us +90 us", text)


def test_a_long_iteration_is_summed_up_by_kind():
    schedule = solved(*[RING] * 30)
    assert re.search(r"30 +allgather of 40 kB +ring +90 us +2700 us", summary(schedule))
    assert summary(schedule, every_collective=True).count("allgather of 40 kB") == 30


def test_a_name_is_only_ever_text():
    schedule = solved(RING | {"name": "\x1b[2J <b> $\\nope$"})
    assert "\x1b" not in summary(schedule)
    assert b"<b>" not in gantt(schedule)


def test_a_job_that_takes_no_time_still_has_reports():
    schedule = solved({"kind": "compute"})
    assert re.search(r"Time +0 us", summary(schedule))
    assert gantt(schedule, "png").startswith(b"\x89PNG")
    assert all(event["ph"] == "M" for event in json.loads(perfetto(schedule))["traceEvents"])


def test_spans_share_a_lane_unless_they_overlap():
    spans = [Phase(0, False, start, end) for start, end in [(0, 2), (1, 3), (2, 5), (6, 7), (3, 4)]]
    assert lanes(spans) == [0, 1, 0, 0, 1]


def test_a_trace_holds_every_byte_and_no_thread_overlaps_itself(iteration):
    events = json.loads(perfetto(iteration))["traceEvents"]
    threads = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            threads[event["tid"]].append((event["ts"], round(event["ts"] + event["dur"], 3)))
    assert all(a[1] <= b[0] for spans in threads.values() for a, b in pairwise(sorted(spans)))
    assert set(threads) == {event["tid"] for event in events if event["name"] == "thread_name"}
    sent = sum(event["args"]["bytes"] for event in events if event.get("cat") == "transmit")
    assert sent == sum(step.bytes for step in iteration.steps)


def test_a_chart_has_a_bar_for_each_event():
    schedule = solve(load(PAPER))
    [bars] = gantt_figure(schedule).axes[0].collections
    drawn = [(path.vertices[0, 0], path.vertices[1, 0]) for path in bars.get_paths()]
    events = [event for switch in schedule.switches for event in switch.events]
    assert drawn == [(event.start_us, event.end_us) for event in events]


def test_a_crowded_chart_shows_shares_of_time_until_it_is_zoomed():
    # One switch sends for 30 us and then changes for 90 us, over and over.
    steps = [{"circuit": {"shift": 1 + n % 2}, "size": "10 kB"} for n in range(600)]
    schedule = solved({"kind": "custom", "steps": steps})
    pixels = gantt_figure(schedule).axes[0].images[0].get_array()
    sending = np.isclose(pixels, to_rgb(COLOURS[0])).all(axis=2).sum()
    assert sending / (pixels < 1).any(axis=2).sum() == pytest.approx(0.25, abs=0.01)
    assert len(gantt_figure(schedule, (0, 1190)).axes[0].collections[0].get_paths()) == 20


def test_a_sweeps_plot_has_a_line_for_each_other_value_and_a_gap_where_unsolved():
    sweep = Sweep(job=load(PAPER), vary={"size": ["4MB", "1MB"], "switches": [1, 2]})
    outcomes = [
        Outcome(n, point.values, {"completion_time_us": 10.0 + n})
        if n < 3
        else Outcome(n, point.values, error="no")
        for n, point in enumerate(sweep.points())
    ]
    axes = sweep_figure(sweep, outcomes).axes[0]
    assert [line.get_label() for line in axes.lines] == ["switches = 1", "switches = 2"]
    np.testing.assert_equal(axes.lines[0].get_xydata(), [[1e6, 12], [4e6, 10]])
    np.testing.assert_equal(axes.lines[1].get_xydata(), [[1e6, np.nan], [4e6, 11]])
    assert "Port bandwidth is held fixed" in axes.get_title("left")
