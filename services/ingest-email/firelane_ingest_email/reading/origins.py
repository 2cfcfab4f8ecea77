"""Whether a machine sent a mail, and whether it is our own coming back."""

import re

from firelane_ingest_email.reading.mime import Headers, Part

_MARK = b"x-firelane-depth"
_QUOTED_MARK = re.compile(rb"\n[> ]{0,8}X-Firelane-Depth:")
_OUR_MESSAGE_ID = re.compile(r"[<.]firelane[.@]")
_DEEPEST = 99


def is_automatic(top: Part) -> bool:
    headers = top.headers
    return (
        headers.token(b"auto-submitted") not in ("", "no")
        or top.content_type == "multipart/report"
        or headers.raw(b"return-path") == b"<>"
    )


def depth_of(headers: Headers) -> int | None:
    """How many automations led to this mail, if Firelane sent it."""
    if not headers.all(_MARK):
        return None
    value = headers.raw(_MARK)
    return max(1, int(value)) if value.isdigit() and len(value) <= 2 else _DEEPEST


def answers_ours(top: Part) -> bool:
    """Whether it names or quotes a mail that Firelane sent."""
    thread = top.headers.get(b"in-reply-to") + top.headers.get(b"references")
    return bool(_OUR_MESSAGE_ID.search(thread) or _QUOTED_MARK.search(top.source, max(top.start - 1, 0)))
