"""What a person sees when a page or a form is refused."""

from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from starlette.exceptions import HTTPException

from firelane_api.console.visits import Visit
from firelane_api.errors import Unauthenticated
from firelane_api.web import failures

_TOLD_IN_PLACE = (400, 409, 422, 429)


async def _explained(request: Request, error: Exception) -> Response:
    if "application/json" in request.headers.get("accept", ""):
        problem: Response = await failures.HANDLERS[Exception](request, error)
        return problem
    visit: Visit = getattr(request.state, "visit", None) or Visit(request)
    if isinstance(error, Unauthenticated):
        here = visit.url_with() if request.method == "GET" else visit.came_from
        return visit.redirect("/sign-in" if here == "/" else f"/sign-in?{urlencode({'next': here})}")
    status, detail, _ = failures.cause(error)
    if isinstance(error, HTTPException) and status in (404, 405):
        detail = "There is no page at this address."
    if request.method != "GET" and status in _TOLD_IN_PLACE and "referer" in request.headers:
        return visit.back(detail, "bad")
    values = {"status": status, "phrase": HTTPStatus(status).phrase, "detail": detail}
    return visit.render("error.html", status, values)


HANDLERS: dict[Any, Any] = dict.fromkeys(failures.HANDLERS, _explained)
