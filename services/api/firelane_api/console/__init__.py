"""The web console. Its pages call `operations` and hold no rules of their own."""

import asyncio
from importlib import import_module

from starlette.datastructures import State

from firelane_platform.service import Asgi, Receive, Scope, Send


class Console:
    """Built for its first visitor, so that a process that nobody browses never pays for it."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._app: Asgi | None = None
        self._building = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._building:
            if self._app is None:
                # In a thread, since this loop may also be acknowledging webhooks.
                self._app = await asyncio.to_thread(self._build)
        await self._app(scope, receive, send)

    def _build(self) -> Asgi:
        app: Asgi = import_module(f"{__name__}.app").build(self._state)
        return app
