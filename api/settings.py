"""The service's settings. Each is read from the variable `SWOT_<NAME>`."""

import os
from importlib.metadata import PackageNotFoundError, version
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError

from ..models.base import Count, Record
from ..models.errors import InputError, field_faults
from ..models.quantities import Size, Time

try:
    VERSION = version("swot-scheduler")
except PackageNotFoundError:  # run from a checkout
    VERSION = "0"

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

Words = Annotated[tuple[str, ...], BeforeValidator(lambda text: text.replace(",", " ").split())]
Period = Annotated[Time, Field(gt=0)]


class Settings(Record):
    """Sizes are in bytes and times in microseconds, as in a job."""

    database_url: str | None = Field(default=None, repr=False)
    api_keys: Words = Field(default=(), repr=False)
    allowed_hosts: Words = ()
    solvers: Count | None = None
    max_job_size: Size = 32 * 2**20
    max_schedule_size: Size = 256 * 2**20
    max_time_limit: Period = 3600e6
    max_solve_time: Period = 600e6
    max_request_time: Period = 30e6
    max_memory: Annotated[Size, Field(ge=2**28)] = 4 * 2**30
    max_queued: Count = 10_000
    max_sweep_points: Count = 2_000
    max_requests_per_second: Count = 2_000
    takeover_time: Annotated[Time, Field(ge=1e6)] = 10e6

    @classmethod
    def from_environment(cls, **overrides: Any) -> Self:
        found = {name: os.environ.get(f"SWOT_{name.upper()}") for name in cls.model_fields}
        given = {name: value for name, value in overrides.items() if value is not None}
        try:
            settings = cls.model_validate({n: v for n, v in found.items() if v} | given)
        except ValidationError as error:
            [(name, cause), *_] = field_faults(error.errors())
            source = f"--{name}" if name in given else f"SWOT_{name.upper()}"
            raise InputError(f"{source}: {cause}") from None
        if found["api_keys"] and not settings.api_keys:
            raise InputError("SWOT_API_KEYS: is set, but holds no key")
        if any("/" in host or host.count(":") == 1 for host in settings.allowed_hosts):
            raise InputError("SWOT_ALLOWED_HOSTS: write names without a scheme or a port")
        return settings
