"""The history of a trigger that hears from outside: the fires that its runs have kept."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from itertools import accumulate

from sqlalchemy import ColumnElement, Connection, func, select

from firelane_api.operations.rehearsing.stage import PAGE, Source
from firelane_contracts import bodies, payloads
from firelane_contracts.definitions.email import canonical_sender
from firelane_contracts.events import Fire
from firelane_contracts.rehearsal.tally import DAY, Occurrence
from firelane_platform.blobs import BlobMissing
from firelane_platform.database.sql import page_size
from firelane_store.schema.runs import fires, runs

_PAGE_BYTES = 2 * 2**20
_MOST_BYTES = 2**30
_UNREAD = (
    "Some deliveries were refused or filtered out on arrival, or their payload is gone. They are left out."
)
_FROM_ELSEWHERE = "What it has heard on another topic or in another folder is left out."


class KeptFires(Source):
    async def survey(self) -> None:
        days = self.stage.context.catalog.rules.history_days
        self.stage.start_at(self.stage.until - days * DAY, f"Runs and their fires are kept for {days} days")
        await self.read(self.keep_to_what_fits)

    def keep_to_what_fits(self, connection: Connection) -> None:
        self.stage.keep_to_latest(connection, runs.c.seq, runs.c.accepted_at, self._own)
        later = func.sum(runs.c.size).over(order_by=runs.c.seq.desc()).label("later")
        sized = select(runs.c.accepted_at, later).where(self._own, self.stage.holds(runs.c.seq)).subquery()
        if edge := connection.scalar(
            select(func.max(sized.c.accepted_at)).where(sized.c.later > _MOST_BYTES)
        ):
            self.stage.start_at(edge, "A rehearsal reads the latest 1 GB of payloads at most")

    @property
    def _own(self) -> ColumnElement[bool]:
        """Reruns and Run now are not the trigger's doing, unless a person is its only trigger."""
        own = (runs.c.definition_id == self.plan.id) & runs.c.rerun_of.is_(None)
        own &= runs.c.reason.is_distinct_from("key_reused")
        return own if self.trigger.manual else own & runs.c.started_by.is_(None)

    async def pages(self) -> AsyncGenerator[list[Occurrence]]:
        after = 0
        while kept := await self.read(self._page, after):
            after = kept[-1][0]
            loaded = [(seq, fire, await self.data_of(fire)) for seq, fire in kept if self._is_heard(fire)]
            yield await asyncio.to_thread(self._occurrences, loaded)

    async def data_of(self, fire: Fire) -> bytes | None:
        with suppress(BlobMissing):
            if not fire.refusal:
                return await bodies.unpack(fire.body, self.stage.context.parts.blobs)
        self.stage.notes["turned_away"] = _UNREAD
        return None

    def _page(self, connection: Connection, after: int) -> list[tuple[int, Fire]]:
        later = runs.c.seq > after, self.stage.holds(runs.c.seq)
        query = select(runs.c.seq, runs.c.size).where(self._own, *later).order_by(runs.c.seq)
        if not (rows := connection.execute(query.limit(page_size(PAGE))).all()):
            return []
        fitting = sum(total <= _PAGE_BYTES for total in accumulate(row.size for row in rows))
        seqs = [row.seq for row in rows[: max(fitting, 1)]]
        records = connection.execute(select(fires).where(fires.c.seq.in_(seqs)).order_by(fires.c.seq))
        return [(seq, Fire.model_validate_json(record, extra="ignore")) for seq, record in records]

    def _is_heard(self, fire: Fire) -> bool:
        if not (heard := self._is_from_here(fire)):
            self.stage.notes["other_source"] = _FROM_ELSEWHERE
        return heard and fire.at >= self.stage.since

    def _is_from_here(self, fire: Fire) -> bool:
        """Whether it came from where this version listens."""
        origin, kafka, mailbox = fire.origin or {}, self.trigger.kafka, self.trigger.mailbox
        if mailbox and (origin.get("mailbox"), origin.get("folder")) != (mailbox.name, mailbox.folder):
            return False
        return not kafka or origin.get("topic") == kafka.topic

    def _occurrences(self, loaded: list[tuple[int, Fire, bytes | None]]) -> list[Occurrence]:
        heard = []
        for seq, fire, data in loaded:
            if data is not None:
                fire.status = "active"
                heard.append(Occurrence(seq, fire, data, skipped=self._left_out(fire, data)))
        return heard

    def _left_out(self, fire: Fire, data: bytes) -> str | None:
        email, mailbox = self.trigger.email, self.trigger.mailbox
        if not ((email or mailbox) and fire.body):
            return None
        mail = payloads.parse(data, fire.body)
        sender = mail["from"] or ""
        if mailbox and mailbox.leaves_out(sender, mail["subject"], bool(mail["attachments"])):
            return "filtered"
        with suppress(ValueError):
            sender = canonical_sender(sender)
        let_in = fire.open_sender and self.stage.context.catalog.is_open(fire.definition)
        return "sender_refused" if email and not (let_in or email.allows(sender)) else None
