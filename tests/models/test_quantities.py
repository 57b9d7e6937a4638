import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swot.models.quantities import (
    format_bandwidth,
    format_duration,
    format_size,
    format_time,
    parse_bandwidth,
    parse_size,
    parse_time,
)

SIZES = {
    "32MB": 32_000_000, "32 mb": 32_000_000, "32MiB": 2**25, "32 mib": 2**25, "32Mi": 2**25,
    "1.5 GB": 1_500_000_000, "4 kB": 4000, "4 KB": 4000, "4KiB": 4096, "1 TB": 10**12,
    "8 Mbit": 10**6, "64 bits": 8, "12 bytes": 12, "1e6": 10**6, "1_000_000": 10**6,
    "1,000,000": 10**6, "1,024.5 kB": 1_024_500, " 32\u00a0MB ": 32_000_000, "0.1 MB": 100_000,
    ".5 MB": 500_000, "1.000e3": 1000, "1.000 MB": 10**6, 4096: 4096, 512.0: 512, 0: 0,
    "32 megabytes": 32_000_000, "2 gibibytes": 2**31, "1 000 000": 10**6,
}  # fmt: skip
TIMES = {
    "200us": 200, "200µs": 200, "200 μs": 200, "0.2 ms": 200, "25MS": 25_000, "10 ns": 0.01,
    "2 seconds": 2e6, "1.5 min": 9e7, "1h": 3.6e9, "2e-4 s": 200, "0": 0, 0: 0,
}  # fmt: skip
GIGABITS = {
    "400G": 400, "400g": 400, "400 Gbps": 400, "400gbps": 400, "400 Gb/s": 400, "400 Gbit/s": 400,
    "400GbE": 400, "50 GB/s": 400, "50 GBps": 400, "50 Gbytes/sec": 400, "1.6T": 1600,
    "100 Mbps": 0.1, "1 GiB/s": 8.589934592, "400 gigabits/s": 400,
}  # fmt: skip


@pytest.mark.parametrize(("typed", "size"), SIZES.items())
def test_sizes(typed, size):
    assert parse_size(typed) == size


@pytest.mark.parametrize(("typed", "time_us"), TIMES.items())
def test_times(typed, time_us):
    assert parse_time(typed) == time_us


@pytest.mark.parametrize(("typed", "gigabits"), GIGABITS.items())
def test_bandwidths(typed, gigabits):
    assert parse_bandwidth(typed) == pytest.approx(gigabits * 125)


@pytest.mark.parametrize(
    ("parse", "typed", "cause"),
    [
        (parse_size, "32M", "write MB .* or MiB"),
        (parse_size, "32 Mb", "bits or bytes"),
        (parse_size, "1,5 MB", "comma"),
        (parse_size, "1,024", "comma"),
        (parse_size, "4.000", "point"),
        (parse_size, "1.5", "whole number"),
        (parse_size, "-1", "negative"),
        (parse_size, -1, "negative"),
        (parse_size, "65 TiB", "limit"),
        (parse_size, "1e999", "limit"),
        (parse_size, 10**5000, "limit"),
        (parse_size, "0" * 99 + "1 GB", "too long"),
        (parse_size, "32 ms", "no unit of size"),
        (parse_size, "50 GB/s", "no unit of size"),
        (parse_size, "1 \u212aB", "no unit of size"),
        (parse_size, True, "must be a quantity"),
        (parse_size, [1], "must be a quantity"),
        (parse_size, float("nan"), "cannot read"),
        (parse_time, 200, "needs a unit, such as '200 us'"),
        (parse_time, "5 m", "no unit of time"),
        (parse_time, "25 h", "limit"),
        (parse_time, "", "cannot read"),
        (parse_bandwidth, 400, "needs a unit, such as '400 Gbps'"),
        (parse_bandwidth, "50 gb/s", "ambiguous"),
        (parse_bandwidth, "50 GBPS", "ambiguous"),
        (parse_bandwidth, "50 GB", "ambiguous"),
        (parse_bandwidth, "50 G/s", "ambiguous"),
        (parse_bandwidth, "400 GHz", "no unit of bandwidth"),
        (parse_bandwidth, "0 Gbps", "between"),
        (parse_bandwidth, "11 Pbps", "between"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_is_wrong_or_ambiguous_is_refused(parse, typed, cause):
    with pytest.raises(ValueError, match=cause):
        parse(typed)


@settings(derandomize=True, max_examples=200, database=None)
@given(st.decimals("0.001", "9999", places=6), st.sampled_from(["Gbps", "GB/s", "GiB/s"]))
def test_a_quantity_survives_being_written_and_read_again(number, unit):
    time_us, bandwidth = parse_time(f"{number} ms"), parse_bandwidth(f"{number} {unit}")
    assert parse_time(format_time(time_us)) == time_us
    assert parse_bandwidth(format_bandwidth(bandwidth)) == bandwidth


def test_figures_for_people():
    durations = [format_duration(time_us) for time_us in (0, 1140, 25_000.4, 4.5e7)]
    assert durations == ["0 us", "1140 us", "25 ms", "45 s"]
    assert [format_size(size) for size in (12, 2**25, 10**9)] == ["12 B", "33.55 MB", "1 GB"]
