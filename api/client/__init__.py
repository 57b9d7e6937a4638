"""The service's Python client. It loads neither a solver nor the server."""

from .asynchronous import AsyncClient
from .blocking import Client
from .errors import (
    JobCancelledError,
    JobFailedError,
    NotFoundError,
    RejectedInputError,
    RejectedScheduleError,
    ServiceError,
    UnauthorizedError,
    UnavailableError,
    WaitTimeoutError,
)

__all__ = [
    "AsyncClient",
    "Client",
    "JobCancelledError",
    "JobFailedError",
    "NotFoundError",
    "RejectedInputError",
    "RejectedScheduleError",
    "ServiceError",
    "UnauthorizedError",
    "UnavailableError",
    "WaitTimeoutError",
]
