"""What the SMTP conversation says about a mail, as opposed to what the mail says."""

from typing import NamedTuple

MAX_BYTES = 40 * 2**20


class Origin(NamedTuple):
    ip: str
    helo: str
    sender: str
    """From `MAIL FROM`; empty for the null sender."""
    trusted: bool
    """It is a relay that has authenticated the sender already."""


class Recipient(NamedTuple):
    local: str
    """In lower case, without the tag."""
    tag: str | None

    @classmethod
    def of(cls, local_part: str) -> "Recipient":
        local, _, tag = local_part.partition("+")
        return cls(local.lower(), tag or None)
