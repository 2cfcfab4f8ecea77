"""An HTTP server that records what it is sent and answers as it is told."""

import asyncio
import json
import re
import time
import uuid
from dataclasses import dataclass, field
from typing import Any, Self

from aiohttp import web

from firelane_testing.background import Background
from firelane_testing.servers.ports import free_port
from firelane_testing.waiting import eventually


@dataclass
class Request:
    method: str
    path: str
    """What follows the target's URL, still encoded, with the query."""
    headers: dict[str, str]
    body: bytes
    began: float
    ended: float | None = None

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Target:
    """One URL of the sink. Its attributes may be changed at any time."""

    url: str
    status: int = 200
    script: list[int] = field(default_factory=list)
    """Statuses for the next requests, before `status` applies."""
    delay: float = 0
    hold: bool = False
    """Requests are left unanswered until this is false again."""
    headers: dict[str, str] = field(default_factory=dict)
    body: Any = b'{"ok": true}'
    """Bytes, text, a value to write as JSON, or a function from the request to one of those."""
    requests: list[Request] = field(default_factory=list)

    def wait(self, count: int = 1, timeout: float = 20) -> list[Request]:
        """All its requests, once there are `count` or more."""

        def arrived() -> bool:
            assert len(self.requests) >= count, f"{len(self.requests)} of {count} requests came to {self.url}"
            return True

        eventually(arrived, timeout)
        return list(self.requests)


class Sink:
    def __init__(self) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._targets: dict[str, Target] = {}
        self._background = Background()

    def target(self, name: str | None = None, **behaviour: Any) -> Target:
        name = name or uuid.uuid4().hex[:12]
        self._targets[name] = Target(f"{self.url}/{name}", **behaviour)
        return self._targets[name]

    def __enter__(self) -> Self:
        self._background.__enter__().run(self._start())
        return self

    def __exit__(self, *_: object) -> None:
        self._background.run(self._runner.cleanup())
        self._background.__exit__()

    async def _start(self) -> None:
        app = web.Application(client_max_size=100 * 2**20)
        app.router.add_route("*", "/{rest:(?s:.*)}", self._answer)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=2048).start()

    async def _answer(self, incoming: web.Request) -> web.Response:
        name = re.split("[/?]", incoming.raw_path)[1]
        if (target := self._targets.get(name)) is None:
            return web.Response(status=501, text=f"The test has no stand-in for {name}")
        headers = {name.lower(): value for name, value in incoming.headers.items()}
        path = incoming.raw_path.removeprefix(f"/{name}")
        request = Request(incoming.method, path, headers, await incoming.read(), time.time())
        status = target.script.pop(0) if target.script else target.status
        target.requests.append(request)
        await asyncio.sleep(target.delay)
        while target.hold:  # noqa: ASYNC110 (another thread sets it)
            await asyncio.sleep(0.02)
        request.ended = time.time()
        body = target.body(request) if callable(target.body) else target.body
        return web.Response(
            status=status,
            body=json.dumps(body) if isinstance(body, dict | list) else body,
            headers={"content-type": "application/json", **target.headers},
        )
