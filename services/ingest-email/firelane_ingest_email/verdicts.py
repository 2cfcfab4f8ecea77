"""What becomes of a mail at one trigger, and the one answer that SMTP allows for all of them."""

from collections.abc import Sequence
from typing import NamedTuple

from firelane_contracts.events import Refusal
from firelane_ingest_email.envelope import MAX_BYTES

ACCEPTED = "250 2.0.0 Accepted"
UNKNOWN = "550 5.1.1 No such recipient here"
NOT_STORED = "451 4.3.0 The mail cannot be stored now; try again later"


class Verdict(NamedTuple):
    reply: str
    refusal: Refusal | None = None
    stranger: bool = False
    """Accepted only because the trigger is open."""


UNDECIDED = Verdict("451 4.4.3 DNS gave no answer about the sender's domain; try again later")
TOO_LARGE = Verdict(
    f"552 5.3.4 The mail is larger than {MAX_BYTES // 2**20} MB",
    Refusal(
        reason="too_large",
        detail=f"The mail was larger than {MAX_BYTES // 2**20} MB as sent. Ask for a link instead.",
    ),
)


def sender_refused(detail: str, domain: str | None) -> Verdict:
    # One text for every cause, so that a stranger cannot find out who is on the allowlist.
    reply = "550 5.7.1 This address takes mail only from allowed senders that pass DKIM or SPF"
    return Verdict(reply, Refusal(reason="sender_refused", detail=detail, domain=domain))


def rate_limited(setting: str, limit: int) -> Verdict:
    detail = (
        f"The trigger's {setting} limit of {limit} was reached, so the sender was told to try again later."
        f" Raise {setting} if this much mail is expected."
    )
    reply = "451 4.7.1 This address is over its rate limit; try again later"
    return Verdict(reply, Refusal(reason="rate_limited", detail=detail))


def one_reply(replies: Sequence[str]) -> str:
    """A retry repeats no run, so any need for one wins. A bounce would be untrue if anyone took the mail."""
    return min(replies, key=lambda reply: "425".index(reply[0]))
