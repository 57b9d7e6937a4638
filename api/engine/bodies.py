"""Request bodies as models. Only a child reads one, so a hostile body meets its limits."""

import re
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from ...models.documents import parse_document
from ...models.errors import InputError, field_faults
from ...models.schedule import Schedule
from ..problems import Refusal
from ..wired_schedule import WiredSchedule

Model = TypeVar("Model", bound=BaseModel)

NESTING = 32
CONTAINERS = 5_000_000
_TOO_DEEP = f"body: is nested deeper than the limit of {NESTING}"
_MOST_FAULTS_LISTED = 20
_MOST_FAULTS_READ = 100_000
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_WIRED = re.compile(rb'\s*\{\s*"(schedule|wiring)"')


def read_input(model: type[Model], body: bytes, syntax: str | None = None) -> Model:
    _check_structure(body)
    try:
        document: Any = parse_document(body.decode("utf-8-sig"), syntax)
    except UnicodeDecodeError:
        raise Refusal("malformed", "body: is not UTF-8 text") from None
    except ValueError as fault:
        raise Refusal("malformed", f"body: {fault}") from None
    if not isinstance(document, dict):
        raise Refusal("malformed", f"body: must be an object that holds a {model.__name__.lower()}")
    _check_depth(document)
    return model.model_validate(document)


def read_schedule(body: bytes) -> WiredSchedule:
    _check_structure(body)
    body = body.removeprefix(b"\xef\xbb\xbf")
    if _WIRED.match(body):
        return WiredSchedule.model_validate_json(body)
    return WiredSchedule(schedule=Schedule.model_validate_json(body))


def refusal_of(error: ValidationError) -> Refusal:
    if error.error_count() > _MOST_FAULTS_READ:
        return Refusal("invalid-input", f"body: {error.error_count():,} of its values are wrong")
    errors = error.errors(include_url=False, include_input=False)
    kind = "malformed" if errors[0]["type"] == "json_invalid" else "invalid-input"
    faults = field_faults(errors[:_MOST_FAULTS_LISTED])
    return Refusal(kind, str(InputError.from_validation(error)), faults)


def _check_structure(body: bytes) -> None:
    """Count brackets before a parser spends memory on them."""
    opened = body.count(b"[") + body.count(b"{")
    if opened > CONTAINERS:
        raise Refusal("too-large", f"body: has more than {CONTAINERS:,} lists and objects")
    if opened <= NESTING:
        return
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(np.logical_xor.accumulate(quotes) | quotes)]
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    if np.cumsum(opens.view(np.int8) * 2 - 1, dtype=np.int32).max(initial=0) > NESTING:
        raise Refusal("too-large", _TOO_DEEP)


def _check_depth(document: dict[str, Any]) -> None:
    """YAML and TOML can nest without brackets."""
    level: list[Any] = [document]
    for _ in range(NESTING):
        contents = (outer.values() if isinstance(outer, dict) else outer for outer in level)
        level = [inner for inner in chain.from_iterable(contents) if type(inner) in (dict, list)]
    if level:
        raise Refusal("too-large", _TOO_DEEP)
