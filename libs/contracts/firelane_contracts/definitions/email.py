"""The email trigger."""

import re
from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator, Field

from firelane_contracts.model import Model, Texts

_DOMAIN = re.compile(r"(?=.{1,253}$)[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")
_LOCAL_PART = re.compile(r"(?!\*$)[^\s@<>(),;:\"]{1,64}")


def canonical_domain(text: str) -> str:
    """In lower case and ASCII. Raises ValueError."""
    domain = text.lower()
    if not domain.isascii():
        import idna  # The standard codec would fold faß.de into fass.de, which has another owner.

        domain = idna.encode(text, uts46=True).decode()
    if not _DOMAIN.fullmatch(domain := domain.removesuffix(".")):
        raise ValueError(f"{text[:80]!r} is not a domain")
    return domain


def canonical_sender(text: str) -> str:
    """An address or a domain, in the one spelling by which senders are compared. Raises ValueError."""
    local, _, domain = text.strip().rpartition("@")
    # In lower case the Kelvin sign is a plain k, which would make it the address of somebody else.
    folded = "".join(mark.lower() if mark != "\u212a" else mark for mark in local)
    return f"{folded}@{canonical_domain(domain)}" if local else canonical_domain(domain)


def _senders(entries: list[str]) -> list[str]:
    for entry in entries:
        local = entry.strip().rpartition("@")[0]
        try:
            canonical_sender(entry)
            valid = not local or bool(_LOCAL_PART.fullmatch(local))
        except ValueError:
            valid = False
        if not valid:
            raise ValueError(
                f"{entry[:80]!r} is not one domain (example.com) or one address (ann@example.com)."
                " There are no wildcards: list each subdomain"
            )
    return entries


Senders = Annotated[Texts, AfterValidator(_senders)]


class EmailTrigger(Model):
    allow: Senders = []
    """Sender domains and addresses, in any letter case. A domain does not cover its subdomains."""
    per_minute: int | None = Field(None, ge=1)
    """Most mails accepted in any minute. Needed before the trigger can be opened to any sender."""
    per_day: int | None = Field(None, ge=1)
    """Most mails accepted in any 24 hours. Needed before the trigger can be opened to any sender."""

    def allows(self, address: str) -> bool:
        """Whether the allowlist names `address`, which is canonical, or its domain."""
        return address in self._allowed or address.rpartition("@")[2] in self._allowed

    @cached_property
    def _allowed(self) -> frozenset[str]:
        return frozenset(map(canonical_sender, self.allow))
