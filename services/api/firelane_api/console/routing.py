"""Routes for pages. They authenticate first, so that no page can forget to."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from firelane_api import forgery
from firelane_api.console.visits import Visit
from firelane_api.errors import Refused, TooLarge
from firelane_api.web.arguments import MB
from firelane_api.web.routing import without_empty_filters
from firelane_platform.outage import Unavailable


def pages(*, public: bool = False, most_bytes: int = MB) -> APIRouter:
    """`public` pages are for people who are not signed in. `most_bytes` bounds what may be posted."""

    class PageRoute(APIRoute):
        def __init__(self, path: str, endpoint: Callable[..., Awaitable[Any]], **options: Any) -> None:
            options["response_model"] = None
            super().__init__(path, endpoint, **options)

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def admitted(request: Request) -> Response:
                request = without_empty_filters(request)
                try:
                    await _admit(request, public, most_bytes)
                    return await handle(request)
                finally:
                    await request.close()

            return admitted

    return APIRouter(route_class=PageRoute)


async def _admit(request: Request, public: bool, most_bytes: int) -> None:
    visit = request.state.visit = Visit(request)
    if not request.app.state.started.is_set():
        raise Unavailable("Firelane is waiting for its database.")
    if request.method != "GET":
        # The sign-in forms have no session yet, and so no CSRF token.
        forgery.refuse_foreign(request, visit.context.parts.settings.public_url)
        _check_size(request, most_bytes)
    if not public:
        request.state.caller = await visit.context.callers.of(request)
    if request.method != "GET":
        visit.form = await request.form(max_part_size=most_bytes, max_fields=10_000)
    texts = [value for _, value in [*request.query_params.multi_items(), *visit.form.multi_items()]]
    # Postgres fails a query whose text holds one.
    if any(isinstance(text, str) and "\0" in text for text in [request.scope["path"], *texts]):
        raise Refused("The request holds a NUL character, which no name or value has.")


def _check_size(request: Request, most_bytes: int) -> None:
    if "transfer-encoding" in request.headers:
        raise Refused("A form must state its Content-Length.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise TooLarge(f"This form may have at most {most_bytes // MB} MB.")
