"""Vertex ids: whole numbers in their many spellings, or text."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...models.base import Ints
from ...models.errors import InputError

PLAIN = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)
_WHOLE = re.compile(rf"({PLAIN.pattern}|[1-9]\d{{0,2}}(?:[,'’ ]\d{{3}}){{1,5}})(?:\.0+)?", re.ASCII)
_EXPONENT = re.compile(r"\d(?:\.\d{1,30})?[eE]\+(?:0\d|1[0-7])", re.ASCII)  # as savetxt writes
_POINTED = re.compile(r"0|[1-9]\d{0,2}(?:\.\d{3}){0,2}", re.ASCII)  # more would take IP addresses
_MISSING = re.compile(r"[-?]|n/?a|nan|null|none|[-+]?inf(inity)?|#[A-Z/0]+[!?]?", re.IGNORECASE)
_SPOILT = re.compile(r"(?=.*\d).*\W.*")
_MOST_SPOILT_SHARE = 0.1


def read_ids(words: Sequence[str]) -> list[int | str]:
    """`7` and `7.0` are one vertex, and `007` is another. All the words show what `7.000` is."""
    plain = [unicodedata.normalize("NFKC", word) for word in words]
    pointed = all(map(_POINTED.fullmatch, plain)) and not all(map(_WHOLE.fullmatch, plain))
    if pointed:
        return [int(word.replace(".", "")) for word in plain]
    numbers = map(_number, plain)
    return [word if number is None else number for word, number in zip(words, numbers, strict=True)]


def numbered(cells: NDArray[Any], lines: Ints) -> tuple[Ints, NDArray[Any]]:
    """Each cell's vertex number, and the id of each number, in order."""
    codes, distinct = pd.factorize(cells)
    if cells.dtype == object:
        ids = read_ids([str(cell) for cell in distinct])
        texts = {code: each for code, each in enumerate(ids) if isinstance(each, str)}
        if texts and _are_slips(list(texts.values()), len(ids)):
            code = min(texts)
            line = lines[np.argmax(codes == code)]
            raise InputError(
                f"line {line}: {texts[code][:50]!r} stands where a vertex's number should"
            )
        distinct = (
            np.array(list(map(str, ids)), np.dtypes.StringDType()) if texts else np.array(ids)
        )
    distinct, numbers = np.unique(distinct, return_inverse=True)
    return numbers.astype(np.int32)[codes], distinct


def _number(word: str) -> int | None:
    if _EXPONENT.fullmatch(word) and Decimal(word) % 1 == 0:
        return int(Decimal(word))
    whole = _WHOLE.fullmatch(word)
    return int(re.sub(r"[^-\d]", "", whole[1])) if whole else None


def _are_slips(texts: list[str], ids: int) -> bool:
    """Among numbers, `n/a` names no vertex, and nor do a few cells such as `12?` or `about 12`."""
    few = len(texts) <= _MOST_SPOILT_SHARE * ids
    return all(_MISSING.fullmatch(text) or (few and _SPOILT.fullmatch(text)) for text in texts)
