"""Events, in Firelane's own form and in the three HTTP modes of CloudEvents."""

import asyncio
import base64
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, Request

from firelane_api.errors import TooLarge, Unacceptable
from firelane_api.operations import events
from firelane_api.operations.events import Accepted, CloudEvent, NewEvent
from firelane_api.operations.forms import parsed
from firelane_api.operations.paging import Page
from firelane_api.web.arguments import PAYLOAD_BYTES, JsonBody, TheCaller, TheContext, json_of, raw_body
from firelane_api.web.routing import router_for
from firelane_contracts import asyncapi
from firelane_contracts.checks import under

router = router_for("events")

_MOST_IN_A_BATCH = 1000
_topics = cache(asyncapi.document)


@dataclass(frozen=True)
class _EventBody(JsonBody):
    async def __call__(self, request: Request) -> Any:
        data = await raw_body(request, self.most)
        return await (_binary(request, data) if _is_binary(request) else json_of(data))


_BODY = _EventBody(NewEvent | CloudEvent | list[NewEvent | CloudEvent], PAYLOAD_BYTES)


@router.post("/events")
async def raise_event(
    context: TheContext, caller: TheCaller, value: Annotated[Any, Depends(_BODY)], project: str | None = None
) -> Accepted | Page[Accepted]:
    """Answers once the event is durable, with the runs that it starts. A list is answered with a list."""
    if not isinstance(value, list):
        return (await events.raise_all(context, caller, [_event(value)], project))[0]
    return {"items": await events.raise_all(context, caller, _batch(value), project), "next_cursor": None}


@router.get("/asyncapi.json")
async def get_asyncapi() -> dict[str, Any]:
    """The topics and their events, as AsyncAPI 3."""
    return await asyncio.to_thread(_topics)


def _event(value: Any) -> NewEvent | CloudEvent:
    if isinstance(value, dict) and "specversion" in value:
        return parsed(CloudEvent, value)
    return parsed(NewEvent, value)


def _batch(values: list[Any]) -> list[NewEvent | CloudEvent]:
    if len(values) > _MOST_IN_A_BATCH:
        raise TooLarge(f"A batch may have at most {_MOST_IN_A_BATCH} events.")
    batch = []
    for number, value in enumerate(values):
        try:
            batch.append(_event(value))
        except Unacceptable as error:
            raise Unacceptable(under((number,), error.problems)) from None
    return batch


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _is_binary(request: Request) -> bool:
    return "ce-specversion" in request.headers and not _media_type(request).startswith(
        "application/cloudevents"
    )


async def _binary(request: Request, data: bytes) -> dict[str, Any]:
    """The attributes are in headers and the body is the data."""
    event: dict[str, Any] = {
        name.removeprefix("ce-"): unquote(value)
        for name, value in request.headers.items()
        if name.startswith("ce-")
    }
    if not data:
        return event
    if _media_type(request).endswith(("/json", "+json")) or not _media_type(request):
        return event | {"data": await json_of(data)}
    try:
        return event | {"data": data.decode()}
    except UnicodeDecodeError:
        return event | {"data_base64": base64.b64encode(data).decode()}
