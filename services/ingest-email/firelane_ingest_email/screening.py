"""Decides whether a trigger takes mail from a sender."""

import asyncio
import contextlib
import logging
from collections.abc import Collection, Sequence
from ipaddress import ip_address
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from firelane_contracts.catalog import Catalog
from firelane_contracts.definitions.email import canonical_domain, canonical_sender
from firelane_contracts.entries import AutomationEntry
from firelane_ingest_email import verdicts
from firelane_ingest_email.envelope import Origin
from firelane_ingest_email.reading import Mail
from firelane_ingest_email.reading.masking import masked_text
from firelane_ingest_email.verdicts import ACCEPTED, Verdict
from firelane_platform.outage import Unavailable

if TYPE_CHECKING:
    from firelane_ingest_email.senders.authentication import Authenticator

log = logging.getLogger(__name__)


class Screening:
    def __init__(self, catalog: Catalog, dns_server: str | None) -> None:
        self._catalog = catalog
        self._dns_server = _host_and_port(dns_server) if dns_server else None
        self._authenticator: Authenticator | None = None
        self._loading = asyncio.Lock()
        self._needed = asyncio.Event()
        catalog.watch(lambda entry: self._needed.set() if _takes_mail(entry) else None)

    async def prepare_when_needed(self) -> None:
        """So that the first mail need not wait for it."""
        if not self._catalog.with_trigger("email"):
            await self._needed.wait()
        await self.prepare()

    async def prepare(self) -> "Authenticator":
        """Loads what a process that gets no mail never needs, in a thread so that no request waits for it."""
        async with self._loading:
            if self._authenticator is None:
                self._authenticator = await asyncio.to_thread(_load, self._dns_server)
        return self._authenticator

    async def verdicts(
        self, mail: Mail, origin: Origin, entries: Sequence[AutomationEntry], private: Collection[str]
    ) -> list[Verdict]:
        if mail.sender is None:
            detail = f"The mail has no clear sender: {mail.parsed.author.doubt}. Its author must fix that."
            refused = verdicts.sender_refused(detail, _envelope_domain(origin))
            return [self._unless_open(entry, refused) for entry in entries]
        address = canonical_sender(mail.sender)
        shown = masked_text(address, private)
        listed = [bool(entry.trigger.email and entry.trigger.email.allows(address)) for entry in entries]
        proof = await self._proof(shown, mail, origin) if any(listed) else None
        return [
            self._unless_open(entry, proof if proof and is_listed else _not_listed(shown))
            for entry, is_listed in zip(entries, listed, strict=True)
        ]

    async def _proof(self, address: str, mail: Mail, origin: Origin) -> Verdict:
        if origin.trusted:
            return Verdict(ACCEPTED)
        domain = address.rpartition("@")[2]
        try:
            doubt = await (await self.prepare()).doubt(domain, mail.parsed.signatures, origin)
        except Unavailable as outage:
            log.warning("A sender was told to try again later: %s", outage)
            return verdicts.UNDECIDED
        if doubt is None:
            return Verdict(ACCEPTED)
        detail = (
            f"{address} is on the allowlist, but nothing proves that the mail came from {domain}: {doubt}."
            f" If it is genuine, have {domain} sign it with DKIM or list its server in SPF. If it came"
            " through a relay of yours that checks senders, add that to FIRELANE_SMTP_TRUSTED_RELAYS."
        )
        return verdicts.sender_refused(detail, domain)

    def _unless_open(self, entry: AutomationEntry, verdict: Verdict) -> Verdict:
        trigger = entry.trigger.email
        limited = trigger and trigger.per_minute and trigger.per_day
        is_open = limited and self._catalog.is_open(entry.id)
        return Verdict(ACCEPTED, stranger=True) if verdict.refusal and is_open else verdict


def _takes_mail(entry: object) -> bool:
    return isinstance(entry, AutomationEntry) and entry.trigger.email is not None


def _not_listed(address: str) -> Verdict:
    domain = address.rpartition("@")[2]
    detail = f"{address} is not on the allowlist. To accept it, add it or {domain} to the trigger's allow."
    return verdicts.sender_refused(detail, domain)


def _envelope_domain(origin: Origin) -> str | None:
    with contextlib.suppress(ValueError):
        return canonical_domain(origin.sender.rpartition("@")[2])
    return None


def _load(dns_server: tuple[str, int] | None) -> "Authenticator":
    from firelane_ingest_email.senders.authentication import Authenticator

    return Authenticator(dns_server)


def _host_and_port(text: str) -> tuple[str, int]:
    with contextlib.suppress(ValueError):
        return str(ip_address(text)), 53
    try:
        parts = urlsplit(f"//{text}")
        return str(ip_address(parts.hostname or "")), parts.port or 53
    except ValueError:
        raise ValueError(f"FIRELANE_DNS_SERVER must be IP, IP:port or [IPv6]:port, not {text!r}") from None
