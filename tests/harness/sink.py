"""An HTTP server that records what it is sent and answers as it is told."""

import asyncio
import json
import threading
import time
import uuid
from dataclasses import dataclass, field

from aiohttp import web

from tests.harness.waiting import eventually
from tests.servers import free_port


@dataclass
class Request:
    method: str
    path: str
    """What follows the target's URL, still encoded, with the query."""
    headers: dict
    body: bytes
    began: float
    ended: float | None = None

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Target:
    """One URL of the sink. Its attributes may be changed at any time."""

    url: str
    status: int = 200
    script: list = field(default_factory=list)
    """Statuses for the next requests, before `status` applies."""
    delay: float = 0
    hold: bool = False
    """Requests are left unanswered until this is false again."""
    headers: dict = field(default_factory=dict)
    body: object = b'{"ok": true}'
    """Bytes, or a function from the request to bytes."""
    requests: list = field(default_factory=list)

    def wait(self, count=1, timeout=20):
        eventually(lambda: len(self.requests) >= count, timeout)
        return list(self.requests)


class Sink:
    def __init__(self):
        self.port = free_port()
        self._targets = {}
        self._loop = asyncio.new_event_loop()
        self._runner = None

    def target(self, **behaviour):
        name = uuid.uuid4().hex[:12]
        self._targets[name] = Target(f"http://127.0.0.1:{self.port}/{name}", **behaviour)
        return self._targets[name]

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _start(self):
        app = web.Application(client_max_size=100 * 2**20)
        app.router.add_route("*", "/{rest:(?s:.*)}", self._answer)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=2048).start()

    async def _answer(self, incoming):
        target = self._targets[incoming.raw_path[1:13]]
        headers = {name.lower(): value for name, value in incoming.headers.items()}
        request = Request(
            incoming.method, incoming.raw_path[13:], headers, await incoming.read(), time.time()
        )
        status = target.script.pop(0) if target.script else target.status
        target.requests.append(request)
        await asyncio.sleep(target.delay)
        while target.hold:  # noqa: ASYNC110 (another thread sets it)
            await asyncio.sleep(0.02)
        request.ended = time.time()
        body = target.body(request) if callable(target.body) else target.body
        return web.Response(
            status=status, body=body, headers={"content-type": "application/json", **target.headers}
        )
