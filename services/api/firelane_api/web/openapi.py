"""The OpenAPI document. Bodies and answers are described here, on demand, so that start-up is spared it."""

import inspect
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Response
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter

from firelane_api.web.arguments import JsonBody
from firelane_api.web.failures import MEDIA_TYPE, ProblemDocument
from firelane_api.web.routing import GuardedRoute

_JSON = "application/json"


def takes(media_type: str) -> dict[str, Any]:
    """The options of a route whose body is a file."""
    return {"openapi_extra": {"requestBody": {"content": {media_type: {}}}}}


def gives(media_type: str) -> dict[str, Any]:
    """The options of a route whose answer is a file."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


def describe(routers: Sequence[APIRouter]) -> dict[str, Any]:
    routes = [route for router in routers for route in router.routes if isinstance(route, APIRoute)]
    document = get_openapi(title="Firelane", version=version("firelane"), routes=routes)
    types = {ProblemDocument, *map(_answer, routes), *map(_body, routes)} - {None}
    found, shared = TypeAdapter.json_schemas(
        [(one, "validation", TypeAdapter(one)) for one in types], ref_template="#/components/schemas/{model}"
    )
    schemas = {one: schema for (one, _), schema in found.items()}
    for route in routes:
        for operation in (
            document["paths"][route.path_format][method.lower()] for method in route.methods or ()
        ):
            _complete(operation, route, schemas)
    document["components"] = {
        "schemas": shared["$defs"],
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    return document


def _complete(operation: dict[str, Any], route: APIRoute, schemas: dict[Any, Any]) -> None:
    responses = operation["responses"]
    responses.pop("422", None)
    responses["default"] = {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": schemas[ProblemDocument]}},
    }
    if answer := _answer(route):
        responses["200"]["content"] = {_JSON: {"schema": schemas[answer]}}
    if model := _body(route):
        operation["requestBody"] = {
            "required": _needed(model),
            "content": {_JSON: {"schema": schemas[model]}},
        }
    if isinstance(route, GuardedRoute):
        operation["security"] = [{"token": []}]


def _needed(model: Any) -> bool:
    """No body at all is read as an empty object."""
    is_model = isinstance(model, type) and issubclass(model, BaseModel)
    return not is_model or any(field.is_required() for field in model.model_fields.values())


def _answer(route: APIRoute) -> Any:
    answer = inspect.signature(route.endpoint).return_annotation
    return None if answer is Response else answer


def _body(route: APIRoute) -> Any:
    calls = (dependency.call for dependency in route.dependant.dependencies)
    return next((call.model for call in calls if isinstance(call, JsonBody)), None)
