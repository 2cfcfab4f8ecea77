"""The history of a schedule with a table: its calendar, over the records as the log says they then were."""

import asyncio
import heapq
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator
from functools import partial

from firelane_api.operations.rehearsing import slots
from firelane_api.operations.rehearsing.changes import OnTable
from firelane_api.operations.rehearsing.stage import PAGE
from firelane_api.operations.tables import scanning
from firelane_contracts import ids, schedules
from firelane_contracts.events import Fire
from firelane_contracts.fields.records import Change, Record
from firelane_contracts.fields.views import View, Viewer
from firelane_contracts.rehearsal.tally import Occurrence
from firelane_store.records import reading
from firelane_store.sight import in_turn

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
        self._limit, when = self.trigger.schedule.limit, self.plan.automation.when
        self._past = ""
        self._by_clock = bool(when and slots.reads_the_clock(when.paths()))
        self._views: dict[str, View] = {}
        """Those that match or, if that depends on the clock, all."""
        self._is_full, self._any_slot = False, self._probe(self.stage.until)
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
        async for changes, viewer in self.logged():
            async for page in slots.paged(self._forward(ahead, changes, viewer)):
                yield page
        async for page in slots.paged(one for slot in ahead for one in self._sweep(slot)):
            yield page

    async def _rewind(self) -> None:
        """Take the records as they are, and then each changed one as it was before its first change."""
        assert self.table is not None
        async for records in scanning.pages(self.stage.context, self.table, size=PAGE):
            await asyncio.to_thread(self._follow, records, await self.read(self.viewer, records))
            if self._is_full:
                break
        rewound: set[str] = set()
        async for changes, viewer in self.logged():
            firsts = {one.record.id: one for one in reversed(changes) if one.record.id not in rewound}
            rewound.update(firsts)
            for id in firsts:
                self._views.pop(id, None)
            await asyncio.to_thread(
                self._follow, [one.before for one in firsts.values() if one.before], viewer
            )

    def _follow(self, records: Iterable[Record], viewer: Viewer) -> None:
        """Keep those that a slot may run for."""
        for view in map(viewer, records):
            if not (self._by_clock or self.rule.holds(self._any_slot, view)):
                continue
            if len(self._views) < _MOST_RECORDS:
                self._views[view["id"]] = view
            else:
                self._is_full, self.stage.notes["records"] = True, _TOO_MANY

    def _forward(self, ahead: deque[float], changes: list[Change], viewer: Viewer) -> Iterator[Occurrence]:
        for change in changes:
            while ahead and ahead[0] < change.at:
                yield from self._sweep(ahead.popleft())
            self._views.pop(change.record.id, None)
            if change.after:
                self._follow([change.after], viewer)

    def _sweep(self, slot: float) -> Iterator[Occurrence]:
        probe, views = self._probe(slot), self._views
        if self.cannot_be_judged:
            yield Occurrence(0, probe, skipped="no_record")
            return
        matching = [id for id in views if self.rule.holds(probe, views[id])] if self._by_clock else views
        taken = heapq.nsmallest(self._limit, matching, key=partial(in_turn, past=self._past))
        if taken:
            self._past = taken[-1] if len(matching) > self._limit else ""
        fire = probe.model_copy(update={"passed": True})
        for id in taken:
            if self.rule.tells_fires_apart:
                fire = fire.model_copy(update={"id": ids.derived(probe.id, "record", id)})
            yield Occurrence(hash((slot, id)), fire, payload=views[id])
        if len(matching) > self._limit:
            yield Occurrence(0, probe, times=len(matching) - self._limit, skipped="record_limit")

    def _probe(self, slot: float) -> Fire:
        return self.rule.fire(ids.for_slot(self.plan.id, slot), slot, slot=slot)
