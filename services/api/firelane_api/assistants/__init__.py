"""The API as an MCP server, for a team's own assistant. Only `server` needs the `ai` extra."""

import asyncio
from importlib.util import find_spec

from fastapi import Request, Response

from firelane_api import forgery
from firelane_api.assistants.calling import Call, answer_of
from firelane_api.deferring import Deferred
from firelane_api.errors import NotFound, Refused
from firelane_api.operations.asking import NotSetUp
from firelane_api.web import failures
from firelane_api.web.routing import PREFIX
from firelane_platform.service import Asgi, Receive, Scope, Send

PATH = "/mcp"


class Mcp:
    """Only a caller with a valid token gets as far as the server, and so has its library loaded."""

    def __init__(self, api: Asgi, public_url: str, server: Asgi) -> None:
        self._api = api
        self._public_url = public_url
        self._server = server

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            app = await self._app_for(request)
        except Refused as refused:
            app = await failures.HANDLERS[Refused](request, refused)
        await app(scope, receive, send)

    async def _app_for(self, request: Request) -> Asgi:
        if request.url.path.rstrip("/") != PATH:
            raise NotFound("page", request.url.path)
        forgery.refuse_foreign(request, self._public_url)
        me = await answer_of(self._api, Call("GET", f"{PREFIX}/me"), request)
        if me.status != 200:
            return Response(me.body, me.status, me.headers)
        if not find_spec("mcp"):
            raise NotSetUp("To serve MCP, install the ai extra: pip install 'firelane[ai]'.")
        return self._server


def build(api: Asgi, public_url: str, turn: asyncio.Lock) -> Mcp:
    return Mcp(api, public_url, Deferred(turn, f"{__name__}.server", api))
