"""The console's ASGI application: every `router` in `pages` and in the console's other packages."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import walk_packages

from fastapi import APIRouter, FastAPI
from starlette.datastructures import MutableHeaders, State
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from firelane_api import console
from firelane_api.console import assets, failures

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def routers() -> Iterator[APIRouter]:
    for module in walk_packages(console.__path__, f"{console.__name__}."):
        router = getattr(import_module(module.name), "router", None)
        if isinstance(router, APIRouter):
            yield router


def build(state: State) -> ASGIApp:
    app = FastAPI(openapi_url=None, exception_handlers=failures.HANDLERS, redirect_slashes=False)
    app.state = state
    app.add_route("/static/{digest}/{name:path}", assets.serve)
    routes = [route for router in routers() for route in router.routes]
    # /automations/new must be tried before /automations/{name}, whichever modules they are in.
    routes.sort(key=lambda route: [part.startswith("{") for part in getattr(route, "path", "").split("/")])
    app.router.routes.extend(routes)
    return _hardened(app)


def _hardened(app: ASGIApp) -> ASGIApp:
    async def hardened(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, with_headers)

    return hardened
