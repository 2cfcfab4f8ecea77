"""Calling the API from within its process, through the same guard as any other request."""

import asyncio
from dataclasses import dataclass, field
from typing import NamedTuple

from fastapi import Request
from starlette.datastructures import Headers
from starlette.types import Message

from firelane_platform.service import Asgi

MOST_BYTES = 80_000

# Never the cookie: an assistant is not a person in a browser.
_PASSED_ON = (b"authorization", b"traceparent")


class Call(NamedTuple):
    method: str
    path: str
    query: str = ""
    body: bytes = b""
    content_type: str = "application/json"


@dataclass
class Answer:
    status: int = 500
    headers: Headers = field(default_factory=Headers)
    body: bytes = b""
    """At most MOST_BYTES."""
    cut: asyncio.Event = field(default_factory=asyncio.Event)

    async def note(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status, self.headers = message["status"], Headers(raw=message["headers"])
            return
        more, room = message.get("body", b""), MOST_BYTES - len(self.body)
        self.body += more[:room]
        if len(more) > room:
            self.cut.set()


async def answer_of(api: Asgi, call: Call, behalf: Request) -> Answer:
    """With the token of `behalf`. An answer that streams is hung up on once it is too long."""
    answer = Answer()
    unsent: list[Message] = [{"type": "http.request", "body": call.body}]

    async def receive() -> Message:
        if unsent:
            return unsent.pop()
        await answer.cut.wait()
        return {"type": "http.disconnect"}

    headers = [pair for pair in behalf.headers.raw if pair[0] in _PASSED_ON]
    scope = {
        "type": "http",
        "method": call.method,
        "path": call.path,
        "query_string": call.query.encode(),
        "headers": [*headers, (b"content-type", call.content_type.encode())],
        "client": behalf.scope.get("client"),
    }
    await api(scope, receive, answer.note)
    return answer
