"""The ASGI application."""

import asyncio

from fastapi import FastAPI

from firelane_api.context import Context
from firelane_api.routes import ROUTERS
from firelane_api.web import failures


def build(context: Context, started: asyncio.Event) -> FastAPI:
    app = FastAPI(openapi_url=None, exception_handlers=failures.HANDLERS, redirect_slashes=False)
    app.state.context = context
    app.state.started = started
    for router in ROUTERS:
        # Including a router would analyse each of its routes a second time.
        app.router.routes.extend(router.routes)
    return app
