"""A body's bytes as the value that tokens look into."""

from typing import Any
from urllib.parse import parse_qs

from firelane_contracts import jsontext
from firelane_contracts.events import Body

MOST_FIELDS = 10_000


class BadPayload(ValueError):
    """The body does not parse as what it says it is."""


def text(data: bytes, body: Body) -> str:
    return data.decode(body.charset or "utf-8", errors="replace").removeprefix("\ufeff")


def parse(data: bytes, body: Body) -> Any:
    """JSON as its value, a form as an object, and anything else as text. An empty body is `{}`."""
    if body.format == "text":
        return text(data, body)
    if body.format == "form":
        return _form(data, body)
    if not data or data.isspace():
        return {}
    try:
        return _json(data.decode(body.charset) if body.charset else data)
    except UnicodeDecodeError as error:
        raise BadPayload(f"the text is not valid {body.charset} at byte {error.start}") from None


def form_fields(encoded: str, charset: str | None = None) -> dict[str, list[str]]:
    """Every value of each name in a form or a query string."""
    try:
        return parse_qs(encoded, True, encoding=charset or "utf-8", max_num_fields=MOST_FIELDS)
    except ValueError:
        raise BadPayload(f"the form has more than {MOST_FIELDS:,} fields") from None


def _form(data: bytes, body: Body) -> Any:
    # A line break in a value is escaped, so a bare one at the end came from the file that was sent.
    fields = form_fields(text(data, body).rstrip("\r\n"), body.charset)
    match fields:
        case {"payload": [wrapped]} if len(fields) == 1 and wrapped.lstrip().startswith(("{", "[")):
            return _json(wrapped)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


def _json(source: bytes | str) -> Any:
    try:
        return jsontext.loads(source)
    except jsontext.BadJson as error:
        raise BadPayload(str(error)) from None
