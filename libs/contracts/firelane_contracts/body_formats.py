"""Telling what a body is, from its Content-Type and its first bytes."""

import codecs
import contextlib
import re
from email.message import Message
from functools import lru_cache
from typing import Any, Literal

from firelane_contracts import jsontext, payloads
from firelane_contracts.events import Body
from firelane_contracts.payloads import BadPayload
from firelane_contracts.tokens import MISSING

FORM = "application/x-www-form-urlencoded"

_OPENS_JSON = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*+[{\[]")
_OPENS_FORM = re.compile(rb'[^=<"\r\n]*+=')
# Python has codecs that are not character sets, some of which take quadratic time, and its iso2022_jp_2
# raises RuntimeError on some input.
_CHARSETS = re.compile(
    r"utf-(16|32).*|iso(?!2022_jp_2$).*|cp\d+|mac-.*|koi8.*|euc_.*|gb.*|big5.*|shift_jis.*|tis-620"
)


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def recognise(data: bytes, content_type: str) -> tuple[Body, Any]:
    """The body's format and charset, and its value or, if it was enough to check it, MISSING.

    Raises BadPayload.
    """
    media, charset = media_type(content_type), _charset(data, content_type)
    # curl calls any body a form unless told otherwise, and fetch calls any string plain text.
    unlabelled = media in ("", FORM, "text/plain")
    if media.endswith(("/json", "+json")) or not data:
        return _read_as(data, "json", charset)
    if not (unlabelled and _OPENS_JSON.match(data)):
        return _read_as(data, "form" if media == FORM and _OPENS_FORM.match(data) else "text", charset)
    try:
        return _read_as(data, "json", charset)
    except BadPayload:
        if media != "text/plain":
            raise
        return _read_as(data, "text", charset)


def _read_as(data: bytes, format: Literal["json", "form", "text"], charset: str | None) -> tuple[Body, Any]:
    shape = _shape(format, charset)
    if format == "json" and charset is None and jsontext.is_plainly_valid(data):
        return shape, MISSING
    return shape, payloads.parse(data, shape)


@lru_cache(maxsize=64)
def _shape(format: Literal["json", "form", "text"], charset: str | None) -> Body:
    return Body(format=format, charset=charset)


def _charset(data: bytes, content_type: str) -> str | None:
    """None is UTF-8. A byte order mark outranks the label, as it does in browsers."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if data.startswith(codecs.BOM_UTF8):
        return None
    return _labelled(content_type[:200])


@lru_cache(maxsize=256)
def _labelled(content_type: str) -> str | None:
    message = Message()
    message["content-type"] = content_type
    label = message.get_content_charset() or "utf-8"
    # What `file --mime` says of anything that is not text.
    if label == "binary":
        return None
    with contextlib.suppress(LookupError, ValueError):
        name = codecs.lookup(label).name
        if name in ("utf-8", "utf-8-sig", "ascii"):
            return None
        if _CHARSETS.fullmatch(name):
            return name
    raise BadPayload(f"its charset {label[:40]!r} is unknown")
