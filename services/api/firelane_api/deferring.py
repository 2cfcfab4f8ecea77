"""Building a web application for its first request, so that webhooks are accepted sooner after a start."""

import asyncio
from collections.abc import Callable
from importlib import import_module

from firelane_platform.service import Asgi, Receive, Scope, Send


class Deferred:
    """Stands for `module.build(*arguments)`. Those that share `turn` are built one by one."""

    def __init__(self, turn: asyncio.Lock, module: str, *arguments: object) -> None:
        self._turn = turn
        self._build: Callable[[], Asgi] = lambda: import_module(module).build(*arguments)
        self._app: Asgi | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._app or await self._built())(scope, receive, send)

    async def _built(self) -> Asgi:
        async with self._turn:
            # In a thread, since this loop may also be acknowledging webhooks.
            self._app = self._app or await asyncio.to_thread(self._build)
        return self._app
