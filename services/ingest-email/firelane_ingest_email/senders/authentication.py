"""A From domain is proven by a DKIM or SPF pass that is aligned with it, as in DMARC (RFC 7489)."""

import asyncio
import re
from collections.abc import Sequence
from functools import partial

from publicsuffixlist import PublicSuffixList

from firelane_contracts.definitions.email import canonical_domain
from firelane_ingest_email.envelope import Origin
from firelane_ingest_email.reading.signatures import Signature
from firelane_ingest_email.senders.dkim_check import dkim_flaw
from firelane_ingest_email.senders.records import Records
from firelane_ingest_email.senders.spf_check import Spf
from firelane_platform.outage import Unavailable

_PATIENCE = 20
_DMARC = re.compile(rb"v\s*=\s*DMARC1\b")
_STRICT = re.compile(rb";\s*(adkim|aspf)\s*=\s*s\b", re.IGNORECASE)


class Authenticator:
    def __init__(self, dns_server: tuple[str, int] | None) -> None:
        """Slow: it reads the public suffix list."""
        self._records = Records(dns_server)
        self._by_address = Spf(self._records)
        self._suffixes = PublicSuffixList()

    async def doubt(self, domain: str, signatures: Sequence[Signature], origin: Origin) -> str | None:
        """Why nothing proves `domain`, or None. Raises Unavailable if what DNS withheld might have."""
        checks = [partial(self._dkim, domain, signature) for signature in signatures]
        doubts, outage = [] if signatures else ["it has no DKIM signature"], None
        try:
            async with asyncio.timeout(_PATIENCE):
                for check in (*checks, partial(self._spf, domain, origin)):
                    try:
                        if (doubt := await check()) is None:
                            return None
                        doubts.append(doubt)
                    except Unavailable as error:
                        outage = error
        except TimeoutError:
            outage = Unavailable(f"DNS took more than {_PATIENCE} s over the records of {domain}")
        if outage:
            raise outage
        *signed, by_address = dict.fromkeys(doubts)
        return "; ".join([*signed[:3], by_address])

    async def _dkim(self, domain: str, signature: Signature) -> str | None:
        aligned = await self._aligned(domain, signature.domain, b"adkim")
        flaw = await dkim_flaw(signature, self._records) if aligned else f"is not aligned with {domain}"
        return flaw and f"the DKIM signature of {signature.domain} {flaw}"

    async def _spf(self, domain: str, origin: Origin) -> str | None:
        local, _, claimed = (origin.sender or origin.helo).rpartition("@")
        try:
            checked = canonical_domain(claimed)
        except ValueError:
            return "SPF has no domain to check in the envelope sender"
        if not await self._aligned(domain, checked, b"aspf"):
            return f"the envelope sender's domain {checked}, which SPF checks, is not aligned with {domain}"
        result = await self._by_address.result(origin.ip, f"{local}@{checked}", origin.helo)
        return None if result == "pass" else f"SPF of {checked} gives '{result}' for {origin.ip}"

    async def _aligned(self, domain: str, other: str, mode: bytes) -> bool:
        if other == domain:
            return True
        organization = self._suffixes.privatesuffix(domain)
        if organization is None or organization != self._suffixes.privatesuffix(other):
            return False
        for name in (domain, organization):
            if policies := list(filter(_DMARC.match, await self._records.get(f"_dmarc.{name}", "TXT"))):
                return mode not in _STRICT.findall(b"".join(policies).lower())
        return True
