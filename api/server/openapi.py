"""The OpenAPI document. Routes pass bodies on as bytes, so each names its models here."""

from typing import Any, TypeAlias

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from ...models.collective import ALGORITHMS
from ...models.job import Job
from ...models.schedule import Schedule
from ...models.sweep import Sweep
from ...models.wiring import Wiring
from ..problems import KINDS
from ..replies import Problem
from . import examples
from .responses import JSON, MEDIA_TYPES, PROBLEM_JSON

Model: TypeAlias = type[BaseModel]

_REFERENCE = "#/components/schemas/{model}"
_EXAMPLES: dict[Model, dict[str, Any]] = {
    Job: examples.JOBS,
    Sweep: examples.SWEEPS,
    Schedule: examples.SCHEDULES,
    Wiring: examples.WIRINGS,
}
_KINDS_IN_THE_FORM = [kind for kind in ALGORITHMS if kind not in ("alltoallv", "sendrecv")]
_named: dict[Model, None] = {}


def described(
    gives: Model | str | None, takes: Model | tuple[Model, ...] = (), status: int = 200
) -> dict[str, Any]:
    """A route's options. `gives` is a model, or the format of a file."""
    success: dict[str, Any] = {"description": "Done"}
    if isinstance(gives, str):
        success["content"] = {MEDIA_TYPES.get(gives, JSON): {}}
    elif gives:
        success["content"] = {JSON: {"schema": _reference(gives)}}
    problem = {"content": {PROBLEM_JSON: {"schema": _reference(Problem)}}}
    refused = "; ".join(f"{code} `{kind}`" for kind, (code, _) in KINDS.items() if code < 500)
    responses = {
        status: success,
        "4XX": {"description": f"Refused: {refused}", **problem},
        503: {"description": "The store is out of reach or full; try again", **problem},
    }
    extra = {"requestBody": _body(takes if isinstance(takes, tuple) else (takes,))} if takes else {}
    return {"status_code": status, "responses": responses, "openapi_extra": extra}


def document(app: FastAPI, needs_key: bool) -> dict[str, Any]:
    spec = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    models: list[Any] = [(model, "validation") for model in _named]
    spec["components"] = {
        "schemas": models_json_schema(models, ref_template=_REFERENCE)[1]["$defs"]
    }
    spec["x-algorithms"] = {kind: ["auto", *ALGORITHMS[kind]] for kind in _KINDS_IN_THE_FORM}
    if needs_key:
        spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        spec["security"] = [{"key": []}]
        spec["paths"]["/healthz"]["get"]["security"] = []
    return spec


def _reference(model: Model) -> dict[str, str]:
    _named[model] = None
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def _body(models: tuple[Model, ...]) -> dict[str, Any]:
    schemas = [_reference(model) for model in models]
    named = enumerate(_EXAMPLES[models[0]].items(), start=1)
    content = {
        "schema": {"anyOf": schemas} if len(schemas) > 1 else schemas[0],
        "examples": {f"example-{n}": {"summary": name, "value": v} for n, (name, v) in named},
    }
    return {"required": True, "content": {JSON: content}}
