"""What a fetched mail becomes for each automation that watches its folder."""

import hashlib
import logging
import re
import time
from collections.abc import Sequence
from email.parser import BytesHeaderParser
from functools import partial

from firelane_contracts import ids, topics
from firelane_contracts.entries import AutomationEntry
from firelane_contracts.events import Refusal
from firelane_ingest_email.reading import Mail, MailReader
from firelane_platform.bus import Message
from firelane_platform.outage import Unavailable, persist

log = logging.getLogger(__name__)

HEADER_BYTES = 128 * 1024
_BLANK_LINE = re.compile(rb"\n\r?\n")
_FAILED_DMARC = re.compile(r"(?i);\s*dmarc\s*=\s*fail")


async def fires_of(
    raw: bytes, uid: int, entries: Sequence[AutomationEntry], reader: MailReader
) -> list[Message]:
    """Raises Unavailable if the process that reads large mail dies."""
    try:
        mail, no_reply = await reader.read(raw), _why_not_to_answer(raw)
        return [await _fire(mail, uid, entry, no_reply) for entry in entries]
    except Unavailable:
        raise
    except Exception as error:
        log.exception("A mail could not be read", extra={"uid": uid})
        detail = f"The mail could not be read ({type(error).__name__}). It is still in the mailbox."
        refusal, digest = Refusal(reason="bad_payload", detail=detail), hashlib.sha256(raw).hexdigest()
        return [_entry(entry, ids.derived(entry.id, "unreadable", digest), uid, refusal) for entry in entries]


def too_large(heading: Mail, uid: int, size: int, limit: str, entry: AutomationEntry) -> Message:
    """`heading` is the mail's headers alone."""
    detail = f"{_named(heading)} is over the mailbox's max_size of {limit}. It is still in the mailbox."
    refusal = _filtered(heading, entry, has_attachments=True) or Refusal(reason="too_large", detail=detail)
    return _entry(entry, ids.derived(entry.id, "too_large", heading.digest, size), uid, refusal)


def moved_in(uid: int, entry: AutomationEntry) -> Message:
    """One entry a minute, so that moving an archive does not fill the history."""
    detail = "Mail entered the folder that was received before activation, or more than 30 days ago."
    refusal = Refusal(status="skipped", reason="old_mail", detail=detail)
    return _entry(entry, ids.for_refusal(entry.id, refusal.reason, time.time()), uid, refusal)


async def _fire(mail: Mail, uid: int, entry: AutomationEntry, no_reply: str | None) -> Message:
    # A mail past the reader's limits has no known attachments, and its refusal must not pass for a filter's.
    if refusal := _filtered(mail, entry, mail.has_attachments or bool(mail.parsed.problem)):
        # Under the run's own id, so that reading it again after the filters have changed runs nothing.
        return _entry(entry, mail.run_id(entry), uid, refusal)
    origin = _origin(entry, uid) | ({"no_reply": no_reply} if no_reply else {})
    return await persist(partial(mail.fire, entry, time.time(), origin=origin))


def _filtered(mail: Mail, entry: AutomationEntry, has_attachments: bool) -> Refusal | None:
    assert entry.trigger.mailbox
    if cause := entry.trigger.mailbox.leaves_out(mail.sender or "", mail.subject, has_attachments):
        return Refusal(status="skipped", reason="filtered", detail=f"{_named(mail)} was left out: {cause}.")
    return None


def _named(mail: Mail) -> str:
    return f"The mail {mail.subject[:80]!r} from {(mail.sender or 'an unclear sender')[:100]}"


def _why_not_to_answer(raw: bytes) -> str | None:
    """Beyond Auto-Submitted. These headers can only withhold a reply, so forging one gains nothing."""
    headers = BytesHeaderParser().parsebytes(_BLANK_LINE.split(raw[:HEADER_BYTES], 1)[0])
    if "list-id" in headers or str(headers["precedence"]).strip().lower() in ("bulk", "list", "junk"):
        return "it is list or bulk mail"
    if re.search(r"(?i)\b(all|autoreply)\b", str(headers["x-auto-response-suppress"])):
        return "its sender asked for no automatic reply"
    if _FAILED_DMARC.search(" ".join(map(str, headers.get_all("authentication-results", [])))):
        return "its From address failed DMARC"
    return None


def _origin(entry: AutomationEntry, uid: int) -> dict[str, str | int | None]:
    assert entry.trigger.mailbox
    return {"mailbox": entry.trigger.mailbox.name, "folder": entry.trigger.mailbox.folder, "uid": uid}


def _entry(entry: AutomationEntry, id: str, uid: int, refusal: Refusal) -> Message:
    fire = entry.fire(id, time.time(), origin=_origin(entry, uid), refusal=refusal)
    return Message(topics.FIRES, fire.encode())
