"""Every way in which the service says no."""

from collections.abc import Iterable

from ..models.errors import SwotError
from .replies import PROBLEM_TYPE_PREFIX, Fault, Problem

KINDS = {
    "malformed": (400, "The request cannot be read"),
    "unauthorized": (401, "A valid key is needed"),
    "forbidden": (403, "This host or origin is not served"),
    "not-found": (404, "Not found"),
    "wrong-method": (405, "Method not allowed"),
    "slow-upload": (408, "The request took too long to arrive"),
    "not-ready": (409, "The job has no such result"),
    "key-reused": (409, "The idempotency key belongs to another request"),
    "too-large": (413, "The request is too large"),
    "invalid-input": (422, "The input is wrong"),
    "invalid-schedule": (422, "The schedule is invalid"),
    "not-quick": (422, "The job is too long to solve within a request"),
    "out-of-time": (422, "The work ran past the limit on time"),
    "out-of-memory": (422, "The work ran past the limit on memory"),
    "busy": (429, "Too much is asked at once"),
    "crashed": (500, "The service has a fault"),
    "unavailable": (503, "The service cannot do this now"),
}


class Refusal(SwotError):
    def __init__(self, kind: str, detail: str, faults: Iterable[tuple[str, str]] = ()) -> None:
        super().__init__(detail)
        self.kind, self.detail, self.faults = kind, detail, list(faults)

    @staticmethod
    def of_field(kind: str, field: str, cause: str) -> "Refusal":
        return Refusal(kind, f"{field}: {cause}", [(field, cause)])

    @property
    def problem(self) -> Problem:
        status, title = KINDS[self.kind]
        return Problem(
            type=PROBLEM_TYPE_PREFIX + self.kind,
            title=title,
            status=status,
            detail=_encodable(self.detail),
            errors=tuple(Fault(field=_encodable(f), cause=_encodable(c)) for f, c in self.faults),
        )


def mebibytes(size: int) -> str:
    return f"{size / 2**20:g} MiB"


def _encodable(text: str) -> str:
    """Messages quote input, which may be long or hold half a surrogate pair."""
    return text[:4000].encode(errors="replace").decode()
