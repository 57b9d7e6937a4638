"""Prometheus metrics. Requests are this process's; jobs and workers are the whole database's."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from starlette.types import Scope

from ..store.database import StoreUnavailableError
from .service import Service

_METHODS = {"GET", "HEAD", "POST", "DELETE"}
_BUCKETS_S = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "swot_requests", "Requests answered", ["method", "route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "swot_request_seconds",
            "Time to answer",
            ["route"],
            buckets=_BUCKETS_S,
            registry=registry,
        )
        self._jobs = Gauge("swot_jobs", "Stored jobs", ["state"], registry=registry)
        self._workers = Gauge("swot_workers", "Live processes that solve jobs", registry=registry)
        self._store_up = Gauge("swot_store_up", "1 if the store takes writes", registry=registry)

    def count_request(self, scope: Scope, status: int, seconds: float) -> None:
        # Labels come from fixed sets, so that callers cannot make them grow.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(route).observe(seconds)

    async def render(self, service: Service) -> bytes:
        self._workers.set(service.keeper.workers)
        self._store_up.set(service.keeper.healthy)
        try:
            for state, count in (await service.store(service.jobs.count_by_state)).items():
                self._jobs.labels(state).set(count)
        except StoreUnavailableError:
            self._jobs.clear()
        return generate_latest(self._registry)
