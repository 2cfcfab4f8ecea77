"""Whether a mail is answered, to whom, and under which subject."""

import re
from collections.abc import Mapping
from typing import Any

from firelane_contracts.definitions.mailbox import Mailbox, is_listed


def why_not(mail: Mapping[str, Any], origin: Mapping[str, Any], mailbox: Mailbox) -> str | None:
    if cause := origin.get("no_reply"):
        return str(cause)
    if mail["auto_submitted"] or (mail["from"] or "").lower().startswith("mailer-daemon@"):
        return "the mail was sent automatically"
    if not mail["from"]:
        return "the mail has no single From address"
    if is_listed(addressee(mail, mailbox), [mailbox.sender] if mailbox.smtp else []):
        return "it would go to the mailbox itself"
    return None


def addressee(mail: Mapping[str, Any], mailbox: Mailbox) -> str:
    """Nothing authenticates Reply-To, so it counts only where `compose` could write anyway."""
    asked = mail["reply_to"]
    return str(asked if asked and is_listed(asked, mailbox.recipients) else mail["from"])


def subject(mail: Mapping[str, Any]) -> str:
    return str(mail["subject"] if re.match(r"(?i)\s*re\s*:", mail["subject"]) else f"Re: {mail['subject']}")
