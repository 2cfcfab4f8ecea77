"""Messages in which a user's text stays text."""

import email.policy
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from email.header import Header
from email.message import EmailMessage
from email.utils import format_datetime

from firelane_platform.egress.addresses import canonical_host

# Headers are encoded here and stored raw. The email package would decode any `=?...?=` in a user's text, line
# breaks included, and when it refolds it can unquote a name or mangle a long Message-ID.
POLICY = email.policy.SMTP.clone(cte_type="7bit", refold_source="none")

_BREAKS = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029]+")
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
_NEEDS_ENCODING = re.compile(r"[^ -~]|=\?|\S{900}")
_ATOM = r"[-\w!#$%&'*+/=?^`{|}~]+"
_ADDRESS = re.compile(rf"(?P<local>{_ATOM}(?:\.{_ATOM})*)@(?P<domain>[^@:\s]+)")
_NAMED = re.compile(r'(?:"(?P<quoted>(?:[^"\\]|\\.)*)" *|(?P<plain>[^"<>@,;]*))<(?P<address>[^<>]*)>')
_MESSAGE_ID = re.compile(r"<?([!-;=?-~]{1,900})>?")
_HEADER_NAME = re.compile(r"[!-9;-~]+")
_MEDIA_TYPE = re.compile(r"(?!multipart/|message/)([\w.+-]+)/([\w.+-]+)", re.ASCII)
_CHARSET = re.compile(r';\s*charset="?([\w-]+)', re.ASCII | re.IGNORECASE)
_ADDRESS_HEADERS = frozenset({"from", "sender", "to", "cc", "bcc", "reply-to"})
_LONGEST_MAILBOX = 900


@dataclass(frozen=True)
class Attachment:
    filename: str
    content_type: str
    data: bytes


def compose(
    *,
    sender: str,
    to: str | Sequence[str],
    subject: str,
    text: str,
    html: str | None = None,
    reply_to: str | None = None,
    message_id: str,
    headers: Mapping[str, str] | Iterable[tuple[str, str]] = (),
    attachments: Iterable[Attachment] = (),
) -> EmailMessage:
    """Each address is `user@domain` or `Name <user@domain>`; anything else raises ValueError.

    `headers` replace the defaults of the same name. Repeat `Cc` or `Bcc` for several addresses.
    """
    fields = [("From", sender), *(("To", address) for address in ([to] if isinstance(to, str) else to))]
    fields += [("Reply-To", reply_to)] if reply_to else []
    fields += [
        ("Subject", subject),
        ("Date", format_datetime(datetime.now(UTC))),
        ("Message-ID", _bracketed(message_id)),
        ("Auto-Submitted", "auto-generated"),
    ]
    given = list(headers.items() if isinstance(headers, Mapping) else headers)
    replaced = {name.lower() for name, _ in given}
    message = EmailMessage(POLICY)
    _write_headers(message, [field for field in fields if field[0].lower() not in replaced] + given)
    message.set_content(_text(text))
    if html is not None:
        message.add_alternative(_text(html), subtype="html")
    for attachment in attachments:
        _attach(message, attachment)
    return message


def parse_mailbox(text: str) -> tuple[str, str]:
    """The display name and the address. Raises ValueError unless `text` is exactly one address."""
    name, address = "", text.strip()
    if len(address) <= _LONGEST_MAILBOX and not _BREAKS.search(address):
        if named := _NAMED.fullmatch(address):
            name = re.sub(r"\\(.)", r"\1", named["quoted"] or "") or (named["plain"] or "").strip()
            address = named["address"].strip()
        parts = _ADDRESS.fullmatch(address)
        if parts and "=?" not in address and (domain := _domain(parts["domain"])):
            return name, f"{parts['local']}@{domain}"
    raise ValueError(f"{text[:100]!r} is not exactly one valid email address")


def _domain(text: str) -> str | None:
    try:
        return canonical_host(text).removesuffix(".")
    except ValueError:
        return None


def _write_headers(message: EmailMessage, fields: list[tuple[str, str]]) -> None:
    mailboxes: dict[str, list[str]] = {}
    for name, value in fields:
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError(f"{name[:100]!r} is not the name of a mail header")
        if name.lower() in _ADDRESS_HEADERS:
            mailboxes.setdefault(name.title(), []).append(_mailbox(value))
        else:
            line = _line(value)
            charset = "utf-8" if _NEEDS_ENCODING.search(line) else "us-ascii"
            message.set_raw(name, Header(line, charset, header_name=name).encode())
    for name, values in mailboxes.items():
        message.set_raw(name, ",\n ".join(values))


def _mailbox(text: str) -> str:
    name, address = parse_mailbox(text)
    if not name:
        return address
    if _NEEDS_ENCODING.search(name) or '"' in name or "\\" in name:
        return f"{Header(_line(name), 'utf-8').encode()} <{address}>"
    return f'"{name}" <{address}>'


def _bracketed(message_id: str) -> str:
    if not (bare := _MESSAGE_ID.fullmatch(message_id)):
        raise ValueError(f"{message_id[:100]!r} is not a valid Message-ID")
    return f"<{bare[1]}>"


def _attach(message: EmailMessage, attachment: Attachment) -> None:
    # MIME forbids base64 for message/* and multipart/*, and nothing else would keep their bytes intact.
    media_type = _MEDIA_TYPE.match(attachment.content_type.strip().lower())
    maintype, subtype = media_type.groups() if media_type else ("application", "octet-stream")
    charset = _CHARSET.search(attachment.content_type)
    message.add_attachment(
        attachment.data,
        maintype=maintype,
        subtype=subtype,
        filename=_line(attachment.filename).replace("=?", "=_") or "attachment",
        params={"charset": charset[1]} if charset else None,
    )


def _text(text: str) -> str:
    return _NOT_TEXT.sub("\ufffd", text)


def _line(text: str) -> str:
    return _BREAKS.sub(" ", _text(text)).strip()
