"""One look at a folder: every new mail becomes durable fires, and only then do the cursors move."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from firelane_contracts import ids
from firelane_contracts.entries import AutomationEntry
from firelane_ingest_email.mailbox import cursors
from firelane_ingest_email.mailbox.collecting import Collector, Reading
from firelane_ingest_email.mailbox.ledger import Ledger
from firelane_ingest_email.mailbox.session import Session
from firelane_ingest_email.mailbox.watches import Watch
from firelane_ingest_email.reading import MailReader

_PAGE = 100
_FAILURES_IN_TURN = 3
"""After this many failed fetches, a mail lets later ones pass."""
_QUIET_SECONDS = 3600
"""How often a cursor records that a folder with no new mail is still complete."""


class Folder:
    def __init__(self, watch: Watch, ledger: Ledger, reader: MailReader) -> None:
        self._watch = watch
        self._ledger = ledger
        self._reader = reader
        self._failures: Counter[int] = Counter()

    async def look(self, session: Session) -> None:
        started = time.time()
        uidvalidity, highest = await session.open(self._watch.folder)
        mailbox = self._watch.mailbox.mailbox
        numbering = ids.derived(mailbox.host, mailbox.username, self._watch.folder, uidvalidity)
        readings = [
            await self._place(session, entry, numbering, highest) for entry in self._watch.automations
        ]
        collector = Collector(session, self._reader, mailbox.max_size)
        for page in self._pages({uid for reading in readings for uid in reading.waiting}):
            await self._fire(collector, page, readings)
        self._failures.clear()
        await self._complete(readings, highest, started)

    async def _place(self, session: Session, entry: AutomationEntry, numbering: str, highest: int) -> Reading:
        assert entry.active_since is not None
        cursor = cursors.placed(self._ledger.cursor(entry.id), entry.active_since, numbering, highest)
        await self._ledger.move({entry.id: cursor})
        since = cursors.earliest(cursor, cursor.found, time.time())
        waiting = await session.search(cursor.uid + 1, cursor.found, since)
        waiting += await session.search(max(cursor.uid, cursor.found) + 1, highest)
        if cursor.owed:
            waiting += set(cursor.owed).intersection(await session.search(cursor.owed[0], cursor.owed[-1]))
        return Reading(entry, cursor, set(waiting))

    def _pages(self, uids: set[int]) -> Iterator[list[int]]:
        """In order of arrival. Mail that has failed goes alone, and last if it keeps failing."""
        stuck = {uid for uid in uids if self._failures[uid] >= _FAILURES_IN_TURN}
        page: list[int] = []
        for uid in sorted(uids - stuck):
            if page and (len(page) == _PAGE or self._failures[uid] or self._failures[page[-1]]):
                yield page
                page = []
            page.append(uid)
        if page:
            yield page
        yield from ([uid] for uid in sorted(stuck, key=lambda uid: (self._failures[uid], uid)))

    async def _fire(self, collector: Collector, page: list[int], readings: Sequence[Reading]) -> None:
        try:
            messages = await collector.collect(page, readings)
        except Exception:
            self._failures.update(page)
            raise
        await self._ledger.publish(messages)
        moved = {}
        for entry, placed, waiting in readings:
            done = waiting.intersection(page)
            waiting -= done
            moved[entry.id] = cursors.advanced(self._ledger.cursor(entry.id) or placed, done, waiting)
        await self._ledger.move(moved)

    async def _complete(self, readings: Sequence[Reading], highest: int, started: float) -> None:
        moved = {}
        for entry, placed, _ in readings:
            cursor = cursors.advanced(self._ledger.cursor(entry.id) or placed, [highest], [])
            stale = started - cursor.complete_at > _QUIET_SECONDS
            moved[entry.id] = cursor.model_copy(update={"complete_at": started}) if stale else cursor
        await self._ledger.move(moved)
