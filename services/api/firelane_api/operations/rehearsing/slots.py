"""A schedule's history: its calendar."""

import asyncio
from bisect import bisect_left
from collections.abc import AsyncGenerator, Iterable, Iterator
from itertools import islice

from firelane_api.operations.rehearsing.stage import PAGE, Source, Stage
from firelane_contracts import ids, references, schedules
from firelane_contracts.plans import Plan
from firelane_contracts.rehearsal.tally import DAY, Occurrence
from firelane_contracts.schedules import Calendar
from firelane_contracts.templates import Path

_MOST_SLOTS = 20_000
_CLOCKS = frozenset({"now", "today", "schedule", "trigger"})


def reads_the_clock(paths: Iterable[Path]) -> bool:
    return any(path and path[0] in _CLOCKS for path in paths)


def calendar_of(plan: Plan) -> Calendar:
    assert plan.trigger is not None and plan.trigger.schedule is not None
    return plan.trigger.schedule.calendar


def keep_to_latest(stage: Stage, calendar: Calendar, most: int) -> None:
    seconds = range(int(stage.since), int(stage.until) + 1)
    if calendar.count(stage.since, stage.until) > most:
        first = bisect_left(seconds, True, key=lambda start: calendar.count(start, stage.until) <= most)
        stage.start_at(
            seconds.start + first, f"Of this schedule, a rehearsal replays the latest {most:,} slots"
        )


async def paged(occurrences: Iterator[Occurrence]) -> AsyncGenerator[list[Occurrence]]:
    while page := await asyncio.to_thread(lambda: list(islice(occurrences, PAGE))):
        yield page


class Slots(Source):
    async def survey(self) -> None:
        await asyncio.to_thread(self._survey)

    def _survey(self) -> None:
        stage, calendar = self.stage, calendar_of(self.plan)
        if not self._are_alike():
            stage.by_days, stage.slots_differ = False, True
        if stage.slots_differ:
            for one in (calendar, *stage.calendars):
                keep_to_latest(stage, one, _MOST_SLOTS)
        elif calendar.count(stage.since, stage.until) > _MOST_SLOTS:
            stage.by_days = True
        stage.calendars.append(calendar)

    def _are_alike(self) -> bool:
        """Whether every slot has the same fate."""
        automation = self.plan.automation
        assert automation is not None
        tokens = [*references.early_tokens(automation)]
        tokens += (one for one in references.tokens_of_steps(self.plan.steps) if "continue_if" in one.place)
        return not (automation.debounce or automation.throttle or reads_the_clock(t.path for t in tokens))

    def pages(self) -> AsyncGenerator[list[Occurrence]]:
        return paged(self._days() if self.stage.by_days else self._slots())

    def _slots(self) -> Iterator[Occurrence]:
        for slot in schedules.slots(calendar_of(self.plan), self.stage.since, self.stage.until):
            yield self._at(slot, int(slot), 1)

    def _days(self) -> Iterator[Occurrence]:
        calendar, since, until = calendar_of(self.plan), self.stage.since, self.stage.until
        for day in range(int(since // DAY), int(until // DAY) + 1):
            # Half a second early, since a slot at midnight belongs to the day that it begins.
            start, end = max(since, day * DAY - 0.5), min(until, (day + 1) * DAY - 0.5)
            if (slot := calendar.after(start)) is not None and slot <= end:
                yield self._at(slot, day, calendar.count(start, end))

    def _at(self, slot: float, cause: int, times: int) -> Occurrence:
        return Occurrence(cause, self.fire(ids.for_slot(self.plan.id, slot), slot, slot=slot), times=times)
