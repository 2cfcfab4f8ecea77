"""What routes take from a request."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import BaseModel

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Refused, TooLarge
from firelane_api.operations.forms import parsed
from firelane_api.operations.paging import MOST_ITEMS, Window
from firelane_contracts import jsontext

MB = 2**20
PAYLOAD_BYTES = 25 * MB


async def _context(request: Request) -> Any:
    return request.app.state.context


async def _caller(request: Request) -> Any:
    return request.state.caller


async def _window(
    limit: Annotated[int, Query(ge=1, le=MOST_ITEMS)] = 100, cursor: str | None = None
) -> Window:
    return Window(limit, cursor or None)


TheContext = Annotated[Context, Depends(_context)]
TheCaller = Annotated[Caller, Depends(_caller)]
TheWindow = Annotated[Window, Depends(_window)]


async def raw_body(request: Request, most: int) -> bytes:
    too_large = TooLarge(f"The body of this call may have at most {most // MB} MB.")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > most:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise too_large
    return bytes(body)


async def json_of(data: bytes) -> Any:
    try:
        return await asyncio.to_thread(jsontext.loads, data) if len(data) > MB else jsontext.loads(data)
    except jsontext.BadJson as error:
        raise Refused(f"The body cannot be read: {error}.") from None


@dataclass(frozen=True)
class JsonBody:
    """Reads the body as JSON whatever its Content-Type says. No body at all is an empty object."""

    model: Any
    most: int = MB
    validated: bool = True
    """False leaves validation to the operation; the model then only documents the body."""

    async def __call__(self, request: Request) -> Any:
        data = await raw_body(request, self.most)
        value = await json_of(data) if data else {}
        return parsed(self.model, value) if self.validated else value


def body(model: type[BaseModel], most: int = MB, *, validated: bool = True) -> Any:
    return Depends(JsonBody(model, most, validated))
