"""JSON, YAML and TOML text as plain dicts and lists."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from . import limits
from .errors import InputError
from .storage import AnyPath, read_text

_SYNTAX_OF_SUFFIX = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".toml": "toml"}
_FIRST_LINE = re.compile(r"^[ \t]*+([^#\s].{0,200})", re.MULTILINE)
_TOML_LINE = re.compile(r"\[\[?\s*[A-Za-z][\w.]*\s*\]|[\w.\"]+\s*=")


def read_document(path: AnyPath, limit_bytes: int = limits.JOB_FILE_BYTES) -> Any:
    syntax = _SYNTAX_OF_SUFFIX.get(Path(path).suffix.lower())
    return parse_document(read_text(path, limit_bytes), syntax)


def parse_document(text: str, syntax: str | None = None) -> Any:
    """`syntax` is json, yaml or toml. Without it, as on standard input, the first line shows it."""
    first = _FIRST_LINE.search(text)
    if not first:
        raise InputError("is empty")
    syntax = syntax or _syntax_of(first[1].strip())
    try:
        if syntax == "yaml":
            from .strict_yaml import parse_yaml

            return parse_yaml(text)
        return _parse_json(text) if syntax == "json" else _parse_toml(text)
    except RecursionError:
        raise InputError("is nested too deeply") from None
    except ValueError as fault:  # such as a number of thousands of digits
        raise InputError(str(fault)) from None


def _syntax_of(line: str) -> str:
    if _TOML_LINE.match(line):
        return "toml"
    return "json" if re.match(r'[\[{\s]+("|$)', line) else "yaml"


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_duplicates)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: is not valid JSON: {error.msg}") from None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {key[:100]!r} is given twice")
    return mapping


def _parse_toml(text: str) -> Any:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"is not valid TOML: {error}") from None
