"""Every error as an RFC 9457 problem document."""

import math
from http import HTTPStatus
from typing import Any, NotRequired

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from typing_extensions import TypedDict

from firelane_api.errors import Refused, Unacceptable
from firelane_contracts import jsontext
from firelane_contracts.problems import Problem
from firelane_platform.outage import Unavailable
from firelane_platform.vault import WrongKey

MEDIA_TYPE = "application/problem+json"


class FieldError(TypedDict):
    path: list[str | int]
    message: str


class ProblemDocument(TypedDict):
    type: str
    title: str
    status: int
    detail: str
    errors: NotRequired[list[FieldError]]
    run_id: NotRequired[str]
    reason: NotRequired[str]
    retry_after: NotRequired[float]


def _document(status: int, detail: str, **facts: Any) -> Response:
    title = HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "detail": detail, **facts}
    response = Response(jsontext.dumps(body), status, media_type=MEDIA_TYPE)
    if "retry_after" in facts:
        response.headers["Retry-After"] = str(max(1, math.ceil(facts["retry_after"])))
    if status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def cause(error: Exception) -> tuple[int, str, dict[str, Any]]:
    """The status, the detail and further facts, for a problem document or a page."""
    match error:
        case RequestValidationError():
            found = ((one["loc"][1:2], one["msg"].removeprefix("Value error, ")) for one in error.errors())
            return cause(Unacceptable([Problem(tuple(path), message) for path, message in found]))
        case Refused():
            return error.status, error.detail, error.facts
        case Unavailable():
            return 503, f"Try again shortly. {error}", {"retry_after": 2}
        case HTTPException():
            return error.status_code, error.detail, {}
        case ClientDisconnect():
            return 400, "The connection closed before the body was complete.", {}
        case WrongKey():
            return 500, str(error), {}
    return 500, "Firelane failed to answer this. The API's log has the cause.", {}


async def _explained(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = _document(error.status_code, f"The API has no {request.method} at this path.")
        response.headers.update(error.headers or {})
        return response
    status, detail, facts = cause(error)
    return _document(status, detail, **facts)


HANDLERS: dict[Any, Any] = dict.fromkeys(
    (Refused, Unavailable, RequestValidationError, HTTPException, ClientDisconnect, WrongKey, Exception),
    _explained,
)
