"""Everything that takes time in proportion to a mail's size, as one function that can run anywhere."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from firelane_contracts import jsontext
from firelane_ingest_email.reading import addresses, decoding, mime, origins
from firelane_ingest_email.reading.addresses import Author
from firelane_ingest_email.reading.content import File, shown_by
from firelane_ingest_email.reading.masking import masked, masked_text
from firelane_ingest_email.reading.signatures import Signature, signatures_of

_IDENTIFYING = (b"from", b"to", b"date", b"subject", b"message-id")
_MESSAGE_ID = re.compile(r"<[^<>\s]+>")
_OPENING = 1000


class Options(NamedTuple):
    """What an SMTP delivery knows, and a mailbox does not."""

    private: Collection[str] = ()
    """Local parts to mask in the text."""
    signed: bool = False
    """Prepare its DKIM signatures for checking."""
    bounce: bool = False
    """It came from the null sender."""


@dataclass(slots=True)
class Parsed:
    digest: str
    author: Author
    heading: dict[str, Any] = field(default_factory=dict)
    """The tokens that come from headers."""
    content: bytes = b'{"text":"","html":"",'
    """The start of a JSON object, so that the process that answers requests need not encode a large text."""
    opening: dict[str, str] = field(default_factory=dict)
    """The start of the text and of the HTML: more than a message key can hold."""
    files: list[File] = field(default_factory=list)
    signatures: list[Signature] = field(default_factory=list)
    automatic: bool = False
    answers_ours: bool = False
    depth: int | None = None
    problem: str | None = None
    """The limit that it is past. It then has no content."""


def parse(raw: bytes, options: Options) -> Parsed:
    try:
        top = mime.top_of(raw)
    except mime.TooComplex as error:
        return Parsed(hashlib.sha256(raw).hexdigest(), Author(None, doubt=str(error)), problem=str(error))
    author = addresses.author_of(top.headers)
    parsed = Parsed(_digest(top), author, _heading(top.headers, author))
    parsed.signatures = signatures_of(top) if options.signed else []
    parsed.automatic = options.bounce or origins.is_automatic(top)
    parsed.answers_ours = origins.answers_ours(top, options.bounce)
    parsed.depth = origins.depth_of(top.headers)
    try:
        mime.cut(top)
    except mime.TooComplex as error:
        parsed.problem = str(error)
        return parsed
    shown = shown_by(top, parsed.files)
    content = {"text": shown.as_text(), "html": shown.html}
    parsed.content = masked(jsontext.dumps(content), options.private)[:-1] + b","
    parsed.opening = {name: masked_text(value[:_OPENING], options.private) for name, value in content.items()}
    return parsed


def _digest(top: mime.Part) -> str:
    """The same after a relay has added headers, refolded them or changed the line ends."""
    digest = hashlib.sha256()
    for name in _IDENTIFYING:
        digest.update(b" ".join(top.headers.raw(name).split()) + b"\n")
    digest.update(top.source[top.start :].replace(b"\r\n", b"\n").rstrip(b"\n"))
    return digest.hexdigest()


def _heading(headers: mime.Headers, author: Author) -> dict[str, Any]:
    message_id = headers.get(b"message-id")
    bracketed = _MESSAGE_ID.search(message_id)
    return {
        "from": author.address,
        "from_name": author.name,
        "to": addresses.listed(headers, b"to"),
        "cc": addresses.listed(headers, b"cc"),
        "reply_to": next(iter(addresses.listed(headers, b"reply-to")), None),
        "subject": decoding.words(headers.get(b"subject")),
        "message_id": bracketed[0] if bracketed else message_id or None,
        "references": _MESSAGE_ID.findall(headers.get(b"references") or headers.get(b"in-reply-to")),
        "date": _date(headers.get(b"date")),
    }


def _date(value: str) -> str | None:
    try:
        moment = parsedate_to_datetime(value[:200])
    except (ValueError, OverflowError, IndexError):
        return None
    return moment.isoformat() + ("" if moment.tzinfo else "+00:00")
