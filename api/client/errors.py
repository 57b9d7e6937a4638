"""The client's branch of the error tree."""

from ...models.errors import InputError, InvalidScheduleError, SwotError
from ..replies import Problem


class ServiceError(SwotError):
    """The service refused or failed. `problem` is its own account, if it gave one."""

    def __init__(self, message: str, problem: Problem | None = None) -> None:
        super().__init__(message)
        self.problem = problem


class RejectedInputError(ServiceError, InputError):
    """The input is wrong, or above one of the service's limits."""


class RejectedScheduleError(ServiceError, InvalidScheduleError):
    """The service's verifier found a fault in the schedule."""


class UnauthorizedError(ServiceError):
    """The key is missing or wrong, or the service does not answer to this address."""


class NotFoundError(ServiceError):
    """This key has no such job or sweep."""


class UnavailableError(ServiceError):
    """The service stayed out of reach, busy or unwell through every retry."""


class JobFailedError(ServiceError):
    """The solver crashed, or ran past the service's limit on time or memory."""


class JobCancelledError(ServiceError):
    """The job was cancelled. Its best schedule, if it had one, can still be fetched."""


class WaitTimeoutError(ServiceError, TimeoutError):
    """The caller's wait is over. The job goes on."""


_ERROR_OF_KIND: dict[str, type[ServiceError]] = {
    "invalid-input": RejectedInputError,
    "malformed": RejectedInputError,
    "too-large": RejectedInputError,
    "key-reused": RejectedInputError,
    "invalid-schedule": RejectedScheduleError,
    "unauthorized": UnauthorizedError,
    "forbidden": UnauthorizedError,
    "not-found": NotFoundError,
    "busy": UnavailableError,
    "unavailable": UnavailableError,
    "out-of-time": JobFailedError,
    "out-of-memory": JobFailedError,
    "crashed": JobFailedError,
}


def error_for(problem: Problem) -> ServiceError:
    return _ERROR_OF_KIND.get(problem.kind, ServiceError)(problem.detail, problem)
