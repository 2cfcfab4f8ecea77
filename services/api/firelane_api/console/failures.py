"""What a person sees when a page or a form is refused."""

from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from firelane_api.console.visits import Visit
from firelane_api.errors import Refused, Unauthenticated
from firelane_api.web import failures
from firelane_platform.outage import Unavailable
from firelane_platform.vault import WrongKey

_TOLD_IN_PLACE = (400, 409, 422, 429)


async def _explained(request: Request, error: Exception) -> Response:
    if "application/json" in request.headers.get("accept", ""):
        problem: Response = await failures.HANDLERS[Exception](request, error)
        return problem
    visit: Visit = getattr(request.state, "visit", None) or Visit(request)
    if isinstance(error, Unauthenticated):
        here = visit.url_with() if request.method == "GET" else visit.came_from
        return visit.redirect("/sign-in" if here == "/" else f"/sign-in?{urlencode({'next': here})}")
    status, detail = _reason(error)
    if request.method != "GET" and status in _TOLD_IN_PLACE and "referer" in request.headers:
        return visit.back(detail, "bad")
    values = {"status": status, "phrase": HTTPStatus(status).phrase, "detail": detail}
    return visit.render("error.html", status, values)


def _reason(error: Exception) -> tuple[int, str]:
    match error:
        case Refused():
            return error.status, error.detail
        case RequestValidationError():
            return 422, " ".join(f"{one['loc'][1]}: {one['msg']}." for one in error.errors())
        case Unavailable():
            return 503, f"Try again shortly. {error}"
        case HTTPException(status_code=404 | 405):
            return error.status_code, "There is no page at this address."
        case HTTPException():
            return error.status_code, error.detail
        case WrongKey():
            return 500, str(error)
    return 500, "Firelane failed to show this. The API's log has the cause."


HANDLERS: dict[Any, Any] = dict.fromkeys(failures.HANDLERS, _explained)
