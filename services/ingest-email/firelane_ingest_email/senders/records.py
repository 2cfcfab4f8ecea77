"""DNS records, kept for as long as their TTL allows."""

import asyncio
import time
from typing import Any

import dns.asyncresolver
import dns.exception
import dns.name
import dns.resolver
from cachetools import LRUCache

from firelane_platform.outage import Unavailable

_LONGEST_TTL = 3600
# Short, so that somebody who has just published a missing record need not wait to try again.
_LONGEST_ABSENCE = 10
_CACHE_BYTES = 4 * 2**20

Question = tuple[str, str]


class Records:
    """A TXT record is bytes, an MX a preference and a name, and the others text."""

    def __init__(self, server: tuple[str, int] | None) -> None:
        self._server = server
        self._known: LRUCache[Question, tuple[float, list[Any]]] = LRUCache(_CACHE_BYTES, _size)
        self._asking: dict[Question, asyncio.Task[list[Any] | Unavailable]] = {}

    def known(self, name: str, kind: str) -> list[Any] | None:
        expires, records = self._known.get((name, kind), (0, None))
        return records if expires > time.time() else None

    async def get(self, name: str, kind: str) -> list[Any]:
        """Empty when there are none. Raises Unavailable when DNS cannot tell."""
        if (records := self.known(name, kind)) is not None:
            return records
        if (name, kind) not in self._asking:
            task = self._asking[name, kind] = asyncio.create_task(self._ask(name, kind))
            task.add_done_callback(lambda _: self._asking.pop((name, kind)))
        answer = await asyncio.shield(self._asking[name, kind])
        if isinstance(answer, Unavailable):
            raise Unavailable(*answer.args)
        return answer

    async def _ask(self, name: str, kind: str) -> list[Any] | Unavailable:
        """Returns its failure, because everybody who waited for it may have gone."""
        try:
            question = dns.name.from_text(name)
        except (dns.exception.DNSException, ValueError):
            return []
        records, expires = [], time.time() + _LONGEST_ABSENCE
        try:
            answer = await self._resolver().resolve(question, kind, raise_on_no_answer=False)
            records = [_plain(record, kind) for record in answer.rrset or ()]
            expires = min(answer.expiration, time.time() + _LONGEST_TTL if records else expires)
        except dns.resolver.NXDOMAIN:
            pass
        except (dns.exception.DNSException, OSError) as error:
            return Unavailable(f"DNS gave no answer for the {kind} record of {name} ({type(error).__name__})")
        self._known[name, kind] = (expires, records)
        return records

    def _resolver(self) -> dns.asyncresolver.Resolver:
        resolver = dns.asyncresolver.Resolver(configure=self._server is None)
        if self._server:
            resolver.port, resolver.nameservers = self._server[1], [self._server[0]]
        resolver.timeout, resolver.lifetime = 1.2, 2.4
        resolver.use_edns(0, payload=1232)
        return resolver


def _plain(record: Any, kind: str) -> Any:
    if kind == "TXT":
        return b"".join(record.strings)
    if kind == "MX":
        return record.preference, record.exchange.to_text(omit_final_dot=True)
    return record.to_text().removesuffix(".")


def _size(item: tuple[float, list[Any]]) -> int:
    return 500 + sum(100 + len(record) for record in item[1])
