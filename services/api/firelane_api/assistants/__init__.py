"""The API as an MCP server, for a team's own assistant. Only `server` needs the `ai` extra."""

import asyncio
from importlib import import_module
from importlib.util import find_spec

from fastapi import FastAPI, Request, Response

from firelane_api import forgery
from firelane_api.assistants.calling import Call, answer_of
from firelane_api.errors import NotFound, Refused
from firelane_api.operations.asking import NotSetUp
from firelane_api.web import failures
from firelane_api.web.routing import PREFIX
from firelane_platform.service import Asgi, Receive, Scope, Send

PATH = "/mcp"


class Mcp:
    """Built for its first caller with a valid token, so that a process that nobody asks never pays for it."""

    def __init__(self, api: FastAPI) -> None:
        self._api = api
        self._server: Asgi | None = None
        self._building = asyncio.Lock()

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
        forgery.refuse_foreign(request, self._api.state.context.parts.settings.public_url)
        me = await answer_of(self._api, Call("GET", f"{PREFIX}/me"), request)
        if me.status != 200:
            return Response(me.body, me.status, me.headers)
        async with self._building:
            if self._server is None:
                # In a thread, since this loop may also be acknowledging webhooks.
                self._server = await asyncio.to_thread(self._build)
        return self._server

    def _build(self) -> Asgi:
        if not find_spec("mcp"):
            raise NotSetUp("To serve MCP, install the ai extra: pip install 'firelane[ai]'.")
        server: Asgi = import_module(f"{__name__}.server").build(self._api)
        return server
