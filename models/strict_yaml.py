"""YAML without its traps: repeated keys, alias bombs, and `010`, `1:30` or `no` read as values."""

import re
from typing import TYPE_CHECKING, Any, ClassVar

import yaml

from . import limits
from .errors import InputError

DEPTH = 32
_TAG = "tag:yaml.org,2002:"

if TYPE_CHECKING:
    _SafeLoader = yaml.SafeLoader
else:
    _SafeLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_SafeLoader):
    # Any other scalar stays text, for the field that it fills to read.
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _type, _pattern, _initials in (
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", list("tTfF")),
    ("int", r"[-+]?(0|[1-9][0-9]{0,30})", list("-+0123456789")),
    ("merge", r"<<", ["<"]),
):
    _Loader.add_implicit_resolver(_TAG + _type, re.compile(rf"(?:{_pattern})\Z"), _initials)


class _Level:
    """A list or a mapping that is still open."""

    def __init__(self, anchor: str | None, values_before: int, is_mapping: bool) -> None:
        self.anchor, self.values_before = anchor, values_before
        self.keys: set[str] | None = set() if is_mapping else None
        self.children = 0

    def add(self, event: yaml.Event) -> None:
        if self.keys is not None and self.children % 2 == 0:
            if not isinstance(event, yaml.ScalarEvent):
                raise _at(event, "a key must be a plain word")
            if event.value in self.keys:
                raise _at(event, f"the key {event.value[:100]!r} is given twice")
            self.keys.add(event.value)
        self.children += 1


def parse_yaml(text: str) -> Any:
    try:
        _check_shape(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        cause = " ".join(filter(None, (error.context, error.problem)))
        raise InputError(f"{line}is not valid YAML: {cause}") from None
    except yaml.YAMLError as error:
        raise InputError(f"is not valid YAML: {str(error).splitlines()[0]}") from None


def _check_shape(text: str) -> None:
    """Walk the events, before anything is built: libyaml's builder recurses without a limit."""
    levels = [_Level(None, 0, is_mapping=False)]
    values_of_anchor: dict[str | None, int] = {}
    values = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionEndEvent):
            level = levels.pop()
            values_of_anchor[level.anchor] = values - level.values_before
        elif isinstance(event, yaml.NodeEvent):
            levels[-1].add(event)
            if getattr(event, "tag", None) not in (None, _TAG + "str"):
                raise _at(event, "tags such as `!!set` are not read; write plain values")
            if isinstance(event, yaml.AliasEvent):
                if any(level.anchor == event.anchor for level in levels):
                    raise _at(event, f"the alias *{event.anchor} holds itself")
                values += values_of_anchor.get(event.anchor, 1)
            elif isinstance(event, yaml.CollectionStartEvent):
                levels.append(_Level(event.anchor, values, type(event) is yaml.MappingStartEvent))
            values += 1
            if len(levels) > DEPTH + 1:
                raise _at(event, f"is nested deeper than the limit of {DEPTH}")
            if values > limits.YAML_VALUES:
                raise _at(event, f"expands to more than the limit of {limits.YAML_VALUES} values")


def _at(event: yaml.Event, cause: str) -> InputError:
    return InputError(f"line {event.start_mark.line + 1 if event.start_mark else 1}: {cause}")
