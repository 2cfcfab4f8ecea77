"""SPF by pyspf, whose own lookups would block and would ask the system's resolver."""

from typing import Any

import spf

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
        if not found and not ignore_void:
            self.void_lookups += 1
            if self.void_lookups > spf.MAX_VOID_LOOKUPS:
                raise spf.PermError("Too many lookups found nothing")
        return [(text,) for text in found] if qtype == "TXT" else list(found)

    def get_explanation(self, spec: str) -> None:
        """Nobody is shown the domain's own words for a failure, so they are not fetched."""


async def spf_result(ip: str, sender: str, helo: str, records: Records) -> str:
    """`pass`, `fail`, `softfail`, `neutral`, `none` or `permerror`. Raises Unavailable.

    The evaluation starts again after each record that it had to wait for; RFC 7208 bounds their number.
    """
    had: dict[Question, Any] = {}
    while True:
        try:
            return str(_Query(ip, sender, helo, records, had).check()[0])
        except _Unasked as unasked:
            name, kind = unasked.args
            had[name, kind] = await records.get(name, kind)
        except (ValueError, IndexError):  # pyspf lets these out for some malformed records
            return "permerror"
