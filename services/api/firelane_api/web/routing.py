"""Routes that authenticate first and answer in faithful JSON."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel

from firelane_api.errors import Refused, unacceptable
from firelane_contracts import jsontext
from firelane_platform import tracing
from firelane_platform.outage import Unavailable

PREFIX = "/api/v1"

_START_SECONDS = 2.0


class PublicRoute(APIRoute):
    """The endpoint's return type is documented, but only `jsontext` touches what it returns."""

    def __init__(self, path: str, endpoint: Callable[..., Awaitable[Any]], **options: Any) -> None:
        @functools.wraps(endpoint)
        async def answering(**arguments: Any) -> Response:
            answer = await endpoint(**arguments)
            if isinstance(answer, Response):
                return answer
            if isinstance(answer, BaseModel):
                answer = answer.model_dump()
            return Response(
                jsontext.dumps(answer), headers={"Cache-Control": "no-store"}, media_type="application/json"
            )

        options["response_model"] = None
        super().__init__(path, answering, **options)


class GuardedRoute(PublicRoute):
    """The one place that authenticates, so that no route can forget to."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, known = super().get_route_handler(), query_names(self.dependant)

        async def guarded(request: Request) -> Response:
            state = request.app.state
            await _once_started(state.started)
            request.state.caller = await state.context.callers.of(request)
            # Postgres fails a query whose text holds one.
            if "\0" in request.scope["path"] or any("\0" in v for _, v in request.query_params.multi_items()):
                raise Refused("The URL holds a NUL character, which no name or filter has.")
            # A change must not go ahead for real because its `dry_run` was misspelt.
            if request.method != "GET" and (unknown := request.query_params.keys() - known):
                raise unacceptable(
                    min(unknown)[:100], f"this call takes {', '.join(known) or 'no parameters'}"
                )
            tracing.asked_by.set(request.headers.get("traceparent"))
            return await handle(without_empty_filters(request))

        return guarded


def query_names(dependant: Dependant) -> list[str]:
    """The query parameters that a route takes: itself, in a model, or through what it depends on."""
    names: list[str] = []
    for one in dependant.query_params:
        names += getattr(one.field_info.annotation, "model_fields", [one.alias])
    return names + [name for other in dependant.dependencies for name in query_names(other)]


def without_empty_filters(request: Request) -> Request:
    """`?status=` is no filter. Only for reading: an empty `dry_run` must not pass for a false one."""
    pairs = request.query_params.multi_items()
    if request.method != "GET" or all(value for _, value in pairs):
        return request
    query = urlencode([(name, value) for name, value in pairs if value]).encode()
    return Request({**request.scope, "query_string": query}, request.receive)


def router_for(tag: str, *, public: bool = False) -> APIRouter:
    return APIRouter(
        prefix=PREFIX,
        tags=[tag],
        route_class=PublicRoute if public else GuardedRoute,
        generate_unique_id_function=lambda route: route.name,
    )


async def _once_started(started: asyncio.Event) -> None:
    if not started.is_set():
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(started.wait(), _START_SECONDS)
    if not started.is_set():
        raise Unavailable("The API is waiting for its database")
