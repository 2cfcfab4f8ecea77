"""The ASGI application."""

from fastapi import FastAPI
from starlette.datastructures import State

from firelane_api.routes import ROUTERS
from firelane_api.web import failures


def build(state: State) -> FastAPI:
    app = FastAPI(openapi_url=None, exception_handlers=failures.HANDLERS, redirect_slashes=False)
    app.state = state
    for router in ROUTERS:
        # Including a router would analyse each of its routes a second time.
        app.router.routes.extend(router.routes)
    return app
