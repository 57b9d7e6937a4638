"""What goes wrong while a plan runs."""

from ..models.errors import SwotError


class RunError(SwotError, RuntimeError):
    """The run has ended on every rank. Buffers of unfinished calls hold no result."""


class SwitchError(RunError):
    """A switch refused its cross-connects, could not be reached, or did not keep them."""
