"""The values of a swept field: lists and ranges as typed, and their magnitudes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .errors import InputError
from .overrides import full_path
from .quantities import (
    format_bandwidth,
    format_duration,
    format_size,
    format_time,
    parse_bandwidth,
    parse_size,
    parse_time,
)
from .strict_yaml import parse_yaml
from .sweep import POINTS

_RANGE = re.compile(r"(.+?)\.\.(.+?)(?::\s*([x*]?)(.+))?")


@dataclass(frozen=True)
class Measure:
    """How a field's values are read to numbers in `unit`, written back, and shown to people."""

    unit: str
    read: Callable[[Any], float]
    write: Callable[[float], Any]
    show: Callable[[float], str]


def _gbps(value: Any) -> float:
    return parse_bandwidth(value) / parse_bandwidth("1 Gbps")


def _from_gbps(gbps: float) -> str:
    return format_bandwidth(gbps * parse_bandwidth("1 Gbps"))


def _number(value: Any) -> float:
    if type(value) is not int and not re.fullmatch(r"\s*\d{1,15}(\.\d+)?\s*", str(value)):
        raise ValueError(f"{value!r} is no number")
    return value if type(value) is int else float(value)


def _plain(number: float) -> float:
    return int(number) if number % 1 == 0 else number


_SIZE = Measure("bytes", parse_size, round, format_size)
_TIME = Measure("us", parse_time, format_time, format_duration)
_BANDWIDTH = Measure("gbps", _gbps, _from_gbps, _from_gbps)
_NUMBER = Measure("", _number, _plain, "{:g}".format)
_MEASURES = (
    dict.fromkeys(("size", "max_scratch"), _SIZE)
    | dict.fromkeys(("reconfiguration", "link_up", "latency", "delay", "time_limit"), _TIME)
    | dict.fromkeys(("bandwidth", "node_bandwidth"), _BANDWIDTH)
)


def measure_of(path: str) -> Measure:
    holder, _, field = full_path(path).rpartition(".")
    counts_nodes = field == "size" and holder.endswith(("servers", "groups"))
    return _NUMBER if counts_nodes else _MEASURES.get(field, _NUMBER)


def read_values(path: str, text: str) -> list[Any]:
    """`2,4,8`; `1..8`; `2..16:2`, which adds 2; `1MB..1GB:x4`, which multiplies by 4."""
    measure = measure_of(path)
    try:
        values: list[Any] = []
        # As YAML, a value may itself be a list or an object: `[],[0],[0,1]`.
        for item in parse_yaml(f"[{text}]"):
            match = _RANGE.fullmatch(item) if isinstance(item, str) else None
            values += _expand(measure, *match.groups()) if match else [item]
            if len(values) > POINTS:
                raise ValueError(f"has more than the limit of {POINTS} values")
    except ValueError as fault:
        raise InputError(f"{path}: {fault}") from None
    if not values:
        raise InputError(f"{path}: has no values")
    return values


def _expand(measure: Measure, low: str, high: str, times: str | None, by: str | None) -> list[Any]:
    first, last = measure.read(low), measure.read(high)
    if by is None and measure.unit:
        raise ValueError(f"a range needs a factor or a step, such as '{low}..{high}:x2'")
    step = 1 if by is None else _number(by) if times else measure.read(by)
    if last < first or (first * step <= first if times else step <= 0):
        raise ValueError(f"the range from {low} never reaches {high}")
    values: list[Any] = []
    value = first
    while value <= last * (1 + 1e-12) and len(values) <= POINTS:
        values.append(measure.write(float(f"{value:.15g}")))
        value = value * step if times else first + len(values) * step
    return values
