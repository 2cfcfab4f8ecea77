"""A body's bytes as the value that tokens look into."""

from typing import Any

from firelane_contracts import jsontext
from firelane_contracts.events import Body


class BadPayload(ValueError):
    """The body does not parse as what it says it is."""


def text(data: bytes, body: Body) -> str:
    return data.decode(body.charset or "utf-8-sig", errors="replace")


def parse(data: bytes, body: Body) -> Any:
    if body.format != "json":
        return text(data, body)
    try:
        return jsontext.loads(data)
    except jsontext.BadJson as error:
        raise BadPayload(str(error)) from None
