"""Fetching a page of mail for the automations to which it is new."""

import imaplib
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

from firelane_contracts.entries import AutomationEntry
from firelane_contracts.mailboxes import Cursor
from firelane_contracts.quantities import Size
from firelane_ingest_email.mailbox import cursors, fires
from firelane_ingest_email.mailbox.session import Listed, Session
from firelane_ingest_email.reading import MailReader
from firelane_platform.bus import Message

_BATCH_BYTES = 4 * 2**20


class Reading(NamedTuple):
    """One automation's place in the folder."""

    entry: AutomationEntry
    cursor: Cursor
    waiting: set[int]


class Collector:
    def __init__(self, session: Session, reader: MailReader, max_size: Size) -> None:
        self._session = session
        self._reader = reader
        self._max_size = max_size

    async def collect(self, uids: Sequence[int], readings: Sequence[Reading]) -> list[Message]:
        """The fires for all of `uids`. Raises if the server withholds any of them."""
        listed = await self._session.list_mail(uids)
        _require(uids, {mail.uid: mail for mail in listed})
        renumbered = max((one.cursor.found for one in readings if one.cursor.renumbered), default=0)
        received = await self._received([uid for uid in uids if uid <= renumbered])
        messages: list[Message] = []
        wanted: dict[Listed, list[AutomationEntry]] = {}
        for mail in listed:
            for entry, cursor, _ in (one for one in readings if mail.uid in one.waiting):
                if cursors.is_new(cursor, mail.uid, mail.arrived, received.get(mail.uid), time.time()):
                    wanted.setdefault(mail, []).append(entry)
                elif mail.uid > cursor.found:
                    messages.append(fires.moved_in(mail.uid, entry))
        for batch in _batches(list(wanted)):
            messages += await self._download({mail: wanted[mail] for mail in batch})
        return messages

    async def _download(self, wanted: Mapping[Listed, list[AutomationEntry]]) -> list[Message]:
        limit = self._max_size.bytes
        fitting = [mail.uid for mail in wanted if mail.size <= limit]
        # Exchange only estimates sizes, so the download is bounded too.
        bodies = await self._session.download(fitting, "", limit + 1)
        _require([mail.uid for mail in wanted if 0 < mail.size <= limit], bodies)
        messages = []
        for mail, entries in wanted.items():
            raw = bodies.get(mail.uid, b"")
            if max(mail.size, len(raw)) > limit:
                messages += await self._refuse(mail, entries)
            else:
                messages += await fires.fires_of(raw, mail.uid, entries, self._reader)
        return messages

    async def _refuse(self, mail: Listed, entries: list[AutomationEntry]) -> list[Message]:
        headers = await self._session.download([mail.uid], "HEADER", fires.HEADER_BYTES)
        heading = await self._reader.read(headers.get(mail.uid, b""))
        return [fires.too_large(heading, mail.uid, mail.size, self._max_size, entry) for entry in entries]

    async def _received(self, uids: Sequence[int]) -> dict[int, float | None]:
        headers = await self._session.download(uids, "HEADER.FIELDS (RECEIVED)", 4096)
        return {uid: _latest_hop(text) for uid, text in headers.items()}


def _latest_hop(received: bytes) -> float | None:
    """The time in the first Received header, which the mailbox's own server wrote."""
    first = re.split(rb"\n(?![ \t])", received, maxsplit=1)[0]
    try:
        moment = parsedate_tz(first.rpartition(b";")[2].decode("latin-1"))
        return mktime_tz(moment) if moment else None
    except (ValueError, OverflowError):
        return None


def _require(uids: Sequence[int], answers: Mapping[int, object]) -> None:
    """Mail that was deleted meanwhile will be absent from the next search. Any other must not be passed."""
    if missing := [uid for uid in uids if not answers.get(uid)]:
        raise imaplib.IMAP4.error(f"it did not hand over the mail with UID {missing[0]}")


def _batches(mails: list[Listed]) -> Iterator[list[Listed]]:
    batch: list[Listed] = []
    for mail in mails:
        if batch and sum(one.size for one in batch) + mail.size > _BATCH_BYTES:
            yield batch
            batch = []
        batch.append(mail)
    if batch:
        yield batch
