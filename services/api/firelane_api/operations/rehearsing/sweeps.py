"""The history of a schedule with a table: its calendar, over the records as the log says they then were."""

import asyncio
import heapq
from collections import deque
from collections.abc import AsyncGenerator, Iterator, Sequence
from functools import partial

from sqlalchemy import Connection

from firelane_api.operations.rehearsing import slots
from firelane_api.operations.rehearsing.changes import OnTable
from firelane_api.operations.rehearsing.stage import PAGE
from firelane_api.operations.tables import scanning
from firelane_contracts import ids, schedules
from firelane_contracts.events import Fire
from firelane_contracts.fields.records import Change, Record
from firelane_contracts.fields.views import View
from firelane_contracts.rehearsal.tally import Occurrence
from firelane_store.records import reading
from firelane_store.sight import Sight, in_turn

_MOST_RECORDS = 25_000
_MOST_FIRES = 100_000
_MOST_TESTS = 400_000
_MOST_SLOTS = 20_000
_TOO_MANY = f"Only the oldest {_MOST_RECORDS:,} records of the table are followed."


class Sweeps(OnTable):
    async def survey(self) -> None:
        await super().survey()
        if self.table is None:
            return
        assert self.plan.automation is not None and self.trigger.schedule is not None
        self._rule = await self.read(lambda connection: Sight(connection, self.plan.project).rule(self.plan))
        self._limit, when = self.trigger.schedule.limit, self.plan.automation.when
        self._past = ""
        self._by_clock = bool(when and slots.reads_the_clock(when.paths()))
        self._views: dict[str, View] = {}
        """Those that match or, if that depends on the clock, all."""
        count = min(await self.read(reading.count, self.table.id), _MOST_RECORDS) or 1
        tests = _MOST_TESTS * (1 if self._by_clock else 25)
        most = min(_MOST_SLOTS, _MOST_FIRES // min(count, self._limit), tests // count)
        await asyncio.to_thread(slots.keep_to_latest, self.stage, slots.calendar_of(self.plan), most)

    async def pages(self) -> AsyncGenerator[list[Occurrence]]:
        if self.table is None:
            return
        await self._rewind()
        calendar, stage = slots.calendar_of(self.plan), self.stage
        ahead = await asyncio.to_thread(deque, schedules.slots(calendar, stage.since, stage.until))
        async for changes in self.logged():
            viewed = await self.read(self._viewed, [change.record for change in changes])
            async for page in slots.paged(self._forward(ahead, changes, viewed)):
                yield page
        async for page in slots.paged(one for slot in ahead for one in self._sweep(slot)):
            yield page

    async def _rewind(self) -> None:
        """Take the records as they are, and then each changed one as it was before its first change."""
        assert self.table is not None
        async for records in scanning.pages(self.stage.context, self.table, size=PAGE):
            await self._put(records)
            if "records" in self.stage.notes:
                break
        rewound: set[str] = set()
        async for changes in self.logged():
            firsts = {one.record.id: one for one in reversed(changes) if one.record.id not in rewound}
            rewound.update(firsts)
            for id in firsts:
                self._views.pop(id, None)
            await self._put([one.before for one in firsts.values() if one.before])

    async def _put(self, records: Sequence[Record]) -> None:
        for view in filter(None, await self.read(self._viewed, records)):
            self._follow(view)

    def _follow(self, view: View) -> None:
        if len(self._views) < _MOST_RECORDS:
            self._views[view["id"]] = view
        else:
            self.stage.notes["records"] = _TOO_MANY

    def _viewed(self, connection: Connection, records: Sequence[Record]) -> list[View | None]:
        """None for one that no slot would run for."""
        assert self.table is not None
        views = Sight(connection, self.plan.project).views(self.table, self.plan.wants["record"], records)
        probe = self._probe(self.stage.until)
        return [view if self._by_clock or self._rule.holds(probe, view) else None for view in views]

    def _forward(
        self, ahead: deque[float], changes: list[Change], viewed: list[View | None]
    ) -> Iterator[Occurrence]:
        for change, view in zip(changes, viewed, strict=True):
            while ahead and ahead[0] < change.at:
                yield from self._sweep(ahead.popleft())
            self._views.pop(change.record.id, None)
            if change.after and view:
                self._follow(view)

    def _sweep(self, slot: float) -> Iterator[Occurrence]:
        probe, views = self._probe(slot), self._views
        matching = [id for id in views if self._rule.holds(probe, views[id])] if self._by_clock else views
        taken = heapq.nsmallest(self._limit, matching, key=partial(in_turn, past=self._past))
        if taken:
            self._past = taken[-1] if len(matching) > self._limit else ""
        for id in taken:
            fire = probe.model_copy(update={"id": ids.derived(probe.id, "record", id), "passed": True})
            yield Occurrence(hash((slot, id)), fire, payload=views[id])
        if len(matching) > self._limit:
            yield Occurrence(0, probe, times=len(matching) - self._limit, skipped="record_limit")

    def _probe(self, slot: float) -> Fire:
        return self._rule.fire(ids.for_slot(self.plan.id, slot), slot, slot=slot)
