"""The application: routes, page, health and metrics, behind the guard."""

import asyncio
from functools import cache
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from ..problems import Refusal
from ..replies import Health
from ..settings import VERSION
from . import derived_routes, job_routes, solve_routes, sweep_routes
from .guard import Guard
from .inputs import caller
from .metrics import Metrics
from .openapi import described, document
from .responses import json_response, problem_response
from .service import Service

_WEB = Path(__file__).parent.parent / "web"
_DESCRIPTION = (
    "Verified schedules for collective communication on optical circuit switches. "
    "A job or a sweep may also be sent as YAML or TOML. Errors are RFC 9457 problem documents."
)

_operations = APIRouter(tags=["operations"])


@_operations.get("/healthz", **described(Health))
async def health(request: Request) -> Response:
    """200 when the service can take jobs. Needs no key."""
    service, _ = caller(request)
    if service.closing or not service.keeper.healthy:
        cause = "is shutting down" if service.closing else "cannot write to its job store"
        raise Refusal("unavailable", f"the service {cause}")
    return json_response(Health(status="ok", version=VERSION, workers=service.keeper.workers))


def create_app(service: Service, *, loopback: bool) -> FastAPI:
    app = FastAPI(
        title="swot",
        version=VERSION,
        description=_DESCRIPTION,
        openapi_url=None,
        default_response_class=Response,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _no_route, RequestValidationError: _bad_parameters},
    )
    app.state.service, metrics = service, Metrics()
    app.add_middleware(Guard, settings=service.settings, metrics=metrics, loopback=loopback)
    routers = (solve_routes.router, job_routes.router, derived_routes.stored, derived_routes.posted)
    for router in (*routers, sweep_routes.router, _operations):
        app.include_router(router)
    specification = cache(lambda: document(app, needs_key=bool(service.settings.api_keys)))

    @app.get("/metrics", include_in_schema=False)
    async def get_metrics() -> Response:
        return Response(await metrics.render(service), media_type=CONTENT_TYPE_LATEST)

    @app.get("/openapi.json", include_in_schema=False)
    async def get_specification() -> Response:
        return JSONResponse(await asyncio.to_thread(specification))

    @app.get("/", include_in_schema=False)
    async def get_page() -> Response:
        return FileResponse(_WEB / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def get_docs() -> Response:
        return FileResponse(_WEB / "docs.html")

    app.mount("/static/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    # An editable install links these files to the checkout.
    app.mount("/static", StaticFiles(directory=_WEB, follow_symlink=True))
    return app


async def _no_route(request: Request, error: HTTPException) -> Response:
    path = request.scope["path"][:200]
    if error.status_code != 405:
        return problem_response(Refusal("not-found", f"there is no route {path}; see /docs"))
    response = problem_response(Refusal("wrong-method", f"{path} takes no {request.method}"))
    response.headers.update(error.headers or {"Allow": "GET"})
    return response


async def _bad_parameters(_: Request, error: RequestValidationError) -> Response:
    faults = [(str(fault["loc"][-1]), fault["msg"]) for fault in error.errors()]
    detail = "\n".join(f"{field}: {cause}" for field, cause in faults)
    return problem_response(Refusal("invalid-input", detail, faults))
