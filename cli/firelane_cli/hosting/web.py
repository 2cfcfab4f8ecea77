"""A process's one HTTP port: its services' routes, its health and its metrics."""

import asyncio
import contextlib
import json
import socket
from collections.abc import Awaitable, Callable, Iterator, Mapping

import click
import prometheus_client
import uvicorn

from firelane_cli.hosting.protocol import Protocol
from firelane_platform.outage import Unavailable
from firelane_platform.service import Asgi, Receive, Scope, Send

_CHECK_SECONDS = 4
_OWN_PATHS = frozenset({"/healthz", "/readyz", "/metrics"})


class Front:
    def __init__(
        self,
        routes: Mapping[str, Asgi],
        check: Callable[[], Awaitable[None]],
        metrics: Callable[[], Awaitable[bytes]],
    ) -> None:
        self._routes = sorted(routes.items(), key=lambda route: -len(route[0]))
        self._check = check
        self._metrics = metrics

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        for prefix, app in self._routes:
            if scope["path"].startswith(prefix) and scope["path"] not in _OWN_PATHS:
                return app(scope, receive, send)
        return self._serve(scope["path"], send)

    async def _serve(self, path: str, send: Send) -> None:
        status, kind, body = await self._answer(path)
        await send(
            {"type": "http.response.start", "status": status, "headers": [(b"content-type", kind.encode())]}
        )
        await send({"type": "http.response.body", "body": body})

    async def _answer(self, path: str) -> tuple[int, str, bytes]:
        if path == "/metrics":
            return 200, prometheus_client.CONTENT_TYPE_LATEST, await self._metrics()
        if path == "/readyz":
            try:
                async with asyncio.timeout(_CHECK_SECONDS):
                    await self._check()
            except (Unavailable, TimeoutError) as outage:
                return _problem(503, "Not ready", str(outage) or "A dependency did not answer in time")
        elif path != "/healthz":
            return _problem(404, "Not Found", "This process serves nothing at that path")
        return 200, "application/json", b'{"status": "ok"}'


def _problem(status: int, title: str, detail: str) -> tuple[int, str, bytes]:
    return (
        status,
        "application/problem+json",
        json.dumps({"title": title, "status": status, "detail": detail}).encode(),
    )


def bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port."
        ) from None


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The process handles signals, for all of its services at once."""
        yield


async def serve(app: Front, listener: socket.socket, stopping: asyncio.Event) -> None:
    """Answer until `stopping` is set, then finish the requests in hand."""
    config = uvicorn.Config(
        app,
        http=Protocol,
        ws="none",
        interface="asgi3",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=4096,
        # Outlasts a load balancer's usual 60 s, so that it never sends on a connection as we close it.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    server = _Server(config)
    async with asyncio.TaskGroup() as group:
        group.create_task(server.serve([listener]))
        await stopping.wait()
        server.should_exit = True
