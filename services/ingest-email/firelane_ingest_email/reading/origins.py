"""Whether a machine sent a mail, and whether it is our own coming back."""

import re

from firelane_ingest_email.reading.mime import Headers, Part

_MARK = b"x-firelane-depth"
_QUOTED_MARK = re.compile(rb"\n[> ]{0,8}X-Firelane-Depth:")
_OUR_MESSAGE_ID = re.compile(r"<[0-9a-f]{32}@")
_DEEPEST = 99


def is_automatic(top: Part) -> bool:
    return top.headers.token(b"auto-submitted") not in ("", "no") or _is_automatic_answer(top)


def _is_automatic_answer(top: Part) -> bool:
    headers = top.headers
    return (
        headers.token(b"auto-submitted") == "auto-replied"
        or headers.token(b"precedence") == "auto_reply"
        or bool(headers.all(b"x-autoreply") or headers.all(b"x-autorespond"))
        or top.content_type == "multipart/report"
        or headers.raw(b"return-path") == b"<>"
    )


def depth_of(headers: Headers) -> int | None:
    """How many automations led to this mail, if Firelane sent it."""
    if not headers.all(_MARK):
        return None
    value = headers.raw(_MARK)
    return max(1, int(value)) if value.isdigit() and len(value) <= 2 else _DEEPEST


def answers_ours(top: Part, bounce: bool) -> bool:
    """Whether a machine sent it in answer to a mail that Firelane sent."""
    if not (bounce or is_automatic(top)):
        return False
    if _QUOTED_MARK.search(top.source, max(top.start - 1, 0)):
        return True
    # Other programs make Message-IDs of our shape too, so one in a notification's thread proves nothing.
    answered = top.headers.get(b"in-reply-to") or top.headers.get(b"references").rpartition(" ")[2]
    return (bounce or _is_automatic_answer(top)) and bool(_OUR_MESSAGE_ID.search(answered))
