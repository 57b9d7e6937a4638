"""The body of a request for plans that name real cables."""

from ..models.base import Record
from ..models.schedule import Schedule
from ..models.wiring import Wiring


class WiredSchedule(Record):
    """A schedule, and the cabling that its plans are to name."""

    schedule: Schedule
    wiring: Wiring | None = None
