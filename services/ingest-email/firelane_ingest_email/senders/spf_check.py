"""SPF by pyspf, whose own lookups would block and would ask the system's resolver."""

from typing import Any

import spf
from cachetools import LRUCache

from firelane_ingest_email.senders.records import Question, Records


class _Unasked(Exception):
    """The evaluation needs a record that is not at hand."""


class _Query(spf.query):  # type: ignore[misc]
    def __init__(self, ip: str, sender: str, helo: str, records: Records, had: dict[Question, Any]) -> None:
        super().__init__(ip, sender, helo)
        self._records, self._had = records, had

    def dns(self, name: str, qtype: str, cnames: object = None, ignore_void: bool = False) -> list[Any]:
        question = (name.lower().removesuffix("."), qtype)
        found = self._had.get(question, self._records.known(*question))
        if found is None:
            raise _Unasked(*question)
        self._had[question] = found
        if not found and not ignore_void:
            self.void_lookups += 1
            if self.void_lookups > spf.MAX_VOID_LOOKUPS:
                raise spf.PermError("Too many lookups found nothing")
        return [(text,) for text in found] if qtype == "TXT" else list(found)

    def get_explanation(self, spec: str) -> None:
        """Nobody is shown the domain's own words for a failure, so they are not fetched."""


class Spf:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._passes: LRUCache[tuple[str, str, str], dict[Question, Any]] = LRUCache(1024)
        """The records that each rests on. It holds for as long as they do."""

    async def result(self, ip: str, sender: str, helo: str) -> str:
        """`pass`, `fail`, `softfail`, `neutral`, `none` or `permerror`. Raises Unavailable."""
        had = self._passes.get((ip, sender, helo))
        if had and all(self._records.known(*question) is found for question, found in had.items()):
            return "pass"
        had = {}
        if (result := await self._evaluate(ip, sender, helo, had)) == "pass":
            self._passes[ip, sender, helo] = had
        return result

    async def _evaluate(self, ip: str, sender: str, helo: str, had: dict[Question, Any]) -> str:
        """Starts again after each record that it had to wait for; RFC 7208 bounds their number."""
        while True:
            try:
                return str(_Query(ip, sender, helo, self._records, had).check()[0])
            except _Unasked as unasked:
                name, kind = unasked.args
                had[name, kind] = await self._records.get(name, kind)
            except (ValueError, IndexError):  # pyspf lets these out for some malformed records
                return "permerror"
