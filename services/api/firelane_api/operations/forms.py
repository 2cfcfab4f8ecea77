"""Validating what a caller sends."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, WithJsonSchema

from firelane_api.errors import Unacceptable
from firelane_contracts import moments, problems

M = TypeVar("M", bound=BaseModel)

_LAST_INSTANT = 2**35


def parsed(model: type[M], data: Any) -> M:
    try:
        return problems.parse(model, data)
    except problems.Invalid as invalid:
        raise Unacceptable(invalid.problems) from None


def _instant(value: object) -> float:
    found = moments.instant(value)
    if found is None and isinstance(value, str):
        # A query string turns the + of an offset into a space.
        found = moments.instant("+".join(value.rsplit(" ", 1)))
    if found is None or not 0 <= found < _LAST_INSTANT:
        raise ValueError("write a time from 1970 on, such as 2027-03-01T09:00:00Z")
    return found


Moment = Annotated[
    float, BeforeValidator(_instant), WithJsonSchema({"type": "string", "format": "date-time"})
]
"""A time that a caller wrote, as Unix seconds."""

Time = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
"""A time in an answer."""


def time_of(instant: float | None) -> str | None:
    return None if instant is None else moments.rfc3339(instant)
