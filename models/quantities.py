"""Sizes, times and bandwidths as people type them, read to bytes, us and bytes per us."""

import re
from decimal import Decimal
from numbers import Real
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

from . import limits

_QUANTITY = re.compile(r"([-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*(\D*)", re.ASCII)
_THOUSANDS = re.compile(r"\d{1,3}(?:(?:,\d{3}){2,}|,\d{3}(?=\.))(?![\d,])")
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}(?![\deE])")
_SPACED_THOUSANDS = re.compile(r"\d{1,3}(?: \d{3})+(?!\d)")
_AMOUNT = re.compile(r"(?:([kmgtp])(i?))?(b|bytes?|bits?)?", re.IGNORECASE | re.ASCII)
_PREFIXES = {
    "kilo": "k", "mega": "M", "giga": "G", "tera": "T",
    "kibi": "Ki", "mebi": "Mi", "gibi": "Gi", "tebi": "Ti",
}  # fmt: skip
_RATE = re.compile(r"(.+?)\s*(ps|/\s*s|/\s*sec)", re.IGNORECASE)
_MICROSECONDS = {
    spelling: Decimal(factor)
    for factor, spellings in {
        "0.001": "ns nsec nanosecond nanoseconds",
        "1": "us µs μs usec µsec μsec microsecond microseconds",
        "1e3": "ms msec millisecond milliseconds",
        "1e6": "s sec secs second seconds",
        "6e7": "min mins minute minutes",
        "36e8": "h hour hours",
    }.items()
    for spelling in spellings.split()
}
_BYTES_PER_US_IN_GBPS = 125
_LONGEST = 100


def _split(value: object, example: str) -> tuple[Decimal, str]:
    if isinstance(value, bool) or not isinstance(value, str | Real):
        raise ValueError(f"must be a quantity such as {example!r}")
    if isinstance(value, int) and abs(value) > 10**_LONGEST:
        raise ValueError("is above the limit")
    if len(str(value)) > _LONGEST:
        raise ValueError(f"is too long for a quantity such as {example!r}")
    text = " ".join(str(value).split())
    if grouped := _THOUSANDS.match(text) or _SPACED_THOUSANDS.match(text):
        text = re.sub("[, ]", "", grouped[0]) + text[grouped.end() :]
    if "," in text:
        raise ValueError(f"the comma in {text!r} is ambiguous; use a point for decimals, or none")
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise ValueError(f"cannot read {text!r}; write it like {example!r}")
    number = Decimal(match[1].replace("_", ""))
    if number < 0:
        raise ValueError(f"{text!r} is negative")
    unit = match[2]
    return abs(number), _PREFIXES.get(unit[:4].lower(), unit[:4]) + unit[4:]


def _scale(prefix: str | None, binary: str | None) -> int:
    return int((1024 if binary else 1000) ** ("kmgtp".index(prefix.lower()) + 1)) if prefix else 1


def parse_size(value: object) -> int:
    """Bytes. A bare number is bytes; `MB` is 10^6 and `MiB` 2^20."""
    if type(value) is int and 0 <= value <= limits.BYTES:
        return value
    number, unit = _split(value, "32 MB")
    match = _AMOUNT.fullmatch(unit)
    if not match:
        raise ValueError(f"{unit!r} is no unit of size; use B, kB, MB, GB, KiB, MiB or GiB")
    prefix, binary, word = match.groups()
    if not prefix and isinstance(value, str) and _DOTTED_THOUSANDS.match(value.strip()):
        raise ValueError(f"the point in {value!r} is ambiguous; write bytes in digits alone")
    if prefix and not word and not binary:
        big = prefix.upper()
        raise ValueError(f"{unit!r} is ambiguous; write {big}B (1000s) or {big}iB (1024s)")
    if word == "b" and prefix and prefix.isupper():
        stem = unit[:-1]
        raise ValueError(f"{unit!r} could be bits or bytes; write {stem}B or {stem}bit")
    size = number * _scale(prefix, binary) / (8 if (word or "").lower().startswith("bit") else 1)
    if size > limits.BYTES:
        raise ValueError(f"is above the limit of {limits.BYTES // 2**40} TiB")
    if size % 1 and not prefix:
        raise ValueError(f"{value!r} is not a whole number of bytes")
    return round(size)


def parse_time(value: object) -> float:
    """Microseconds. Only 0 needs no unit."""
    number, unit = _split(value, "200 us")
    if not unit and number:
        raise ValueError(f"a time needs a unit, such as '{number} us' or '{number} ms'")
    if unit and unit.lower() not in _MICROSECONDS:
        raise ValueError(f"{unit!r} is no unit of time; use ns, us, ms, s, min or h")
    time_us = float(number * _MICROSECONDS.get(unit.lower(), 0))
    if time_us > limits.TIME_US:
        raise ValueError("is above the limit of 24 h")
    return time_us


def parse_bandwidth(value: object) -> float:
    """Bytes per microsecond. `400G` and `400 Gbps` are bits; `50 GB/s` is bytes."""
    number, unit = _split(value, "400 Gbps")
    if not unit:
        raise ValueError(f"a bandwidth needs a unit, such as '{number} Gbps' or '{number} GB/s'")
    rate = _RATE.fullmatch(unit)
    match = _AMOUNT.fullmatch(rate[1] if rate else unit.removesuffix("bE"))
    if not match:
        raise ValueError(f"{unit!r} is no unit of bandwidth; use Gbps (bits) or GB/s (bytes)")
    prefix, binary, word = match.groups()
    if not rate:
        clear = word is None or word.lower().startswith("bit")
    else:  # `gb/s` and `GBPS` have lost the letter case that tells bits from bytes
        clear = word is not None and not (
            (word == "b" and prefix not in (None, "k") and unit.islower() and rate[2] != "ps")
            or (word == "B" and rate[2].isupper())
        )
    if not clear:
        raise ValueError(f"{unit!r} is ambiguous; write it like Gbps (bits) or GB/s (bytes)")
    in_bytes = word == "B" or (word or "").lower().startswith("byte")
    per_us = float(number * _scale(prefix, binary) / (10**6 if in_bytes else 8 * 10**6))
    if not 0.125 <= per_us <= 1.25e9:
        raise ValueError("must be between 1 Mbps and 10 Pbps")
    return per_us


def format_time(time_us: float) -> str:
    """Exact: reading it again gives the same number."""
    return f"{float(time_us)!r}".removesuffix(".0") + " us"


def format_bandwidth(bytes_per_us: float) -> str:
    """Exact: reading it again gives the same number."""
    return f"{(Decimal(str(bytes_per_us)) / _BYTES_PER_US_IN_GBPS).normalize():f} Gbps"


def duration_unit(time_us: float) -> tuple[str, float]:
    """The unit that suits a time, and its microseconds."""
    return ("s", 1e6) if time_us >= 1e7 else ("ms", 1e3) if time_us >= 1e4 else ("us", 1)


def format_duration(time_us: float) -> str:
    """For people to read: rounded to five digits."""
    unit, scale = duration_unit(time_us)
    return f"{time_us / scale:.5g} {unit}"


def format_size(size: float) -> str:
    """For people to read: rounded to four digits."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.4g} {unit}"
    return f"{size:.0f} B"


def _schema(example: str, *others: dict[str, object]) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [{"type": "string"}, *others], "examples": [example]})


Size = Annotated[
    int, BeforeValidator(parse_size), _schema("32 MB", {"type": "integer", "minimum": 0})
]
Time = Annotated[
    float,
    BeforeValidator(parse_time),
    PlainSerializer(format_time),
    _schema("200 us", {"const": 0}),
]
Bandwidth = Annotated[
    float, BeforeValidator(parse_bandwidth), PlainSerializer(format_bandwidth), _schema("400 Gbps")
]
