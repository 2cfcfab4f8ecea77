"""Cron schedules in a zone, and what they do when its clock changes."""

from dataclasses import dataclass
from functools import lru_cache
from zoneinfo import ZoneInfo

from firelane_contracts.schedules import clocks, wording
from firelane_contracts.schedules.calendars import Calendar
from firelane_contracts.schedules.expressions import parse
from firelane_contracts.schedules.patterns import HORIZON_YEARS, Pattern
from firelane_contracts.schedules.zones import zone

PRESETS: dict[str, str] = {
    "every_15_minutes": "*/15 * * * *",
    "every_30_minutes": "*/30 * * * *",
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "weekly": "0 0 * * 0",
    "monthly": "0 0 1 * *",
}
# By then every zone follows its standing rule, and what fires at all goes on firing.
_YEAR_2100 = 4_102_444_800


@lru_cache(maxsize=16_384)
def cron(expression: str, timezone: str) -> Calendar:
    """The schedule of a five-field expression or an alias such as `@daily`."""
    pattern = parse(expression)
    if pattern.after(_YEAR_2100) is None:
        raise ValueError(f"Cron {expression!r} never fires: choose a day that its months have")
    if not pattern.wildcard_hour:
        return _FixedTimes(pattern, zone(timezone))
    calendar = _RealTime(pattern, zone(timezone))
    if calendar.after(_YEAR_2100) is None:
        raise ValueError(f"Cron {expression!r} never fires: a clock change skips it, so name its hour")
    return calendar


@dataclass(frozen=True, slots=True)
class _Cron:
    pattern: Pattern
    zone: ZoneInfo

    def describe(self) -> str:
        return f"{wording.describe(self.pattern)} ({self.zone.key})"

    def shortest_gap(self) -> float:
        return float(self.pattern.shortest_gap())


class _FixedTimes(_Cron):
    """Each time fires when the clock first reaches it. Those inside a gap share one slot at its end."""

    def after(self, instant: float) -> float | None:
        wall = self.pattern.after(clocks.latest_shown(self.zone, clocks.whole_second(instant)))
        return None if wall is None else float(clocks.first_reached(self.zone, wall))

    def count(self, start: float, end: float) -> int:
        first, last = clocks.whole_second(start), clocks.whole_second(max(start, end))
        times = self.pattern.count(*(clocks.latest_shown(self.zone, edge) for edge in (first, last)))
        return times - sum(self._merged(change) for change in clocks.changes(self.zone, first, last))

    def _merged(self, change: clocks.Change) -> int:
        return max(0, self.pattern.count(change.at - 1 + change.old, change.at + change.new) - 1)


class _RealTime(_Cron):
    """Fires whenever the clock shows a match: twice in a repeated hour, and not in a skipped one."""

    def after(self, instant: float) -> float | None:
        start = since = clocks.whole_second(instant)
        offset, checked = clocks.offset(self.zone, start), start
        while since - start < HORIZON_YEARS * 365 * clocks.DAY:
            if (wall := self.pattern.after(since + offset)) is None:
                break
            if (change := next(clocks.changes(self.zone, checked, wall - offset), None)) is None:
                return float(wall - offset)
            since, offset, checked = change.at - 1, change.new, change.at
        return None

    def count(self, start: float, end: float) -> int:
        since, last = clocks.whole_second(start), clocks.whole_second(max(start, end))
        total, offset = 0, clocks.offset(self.zone, since)
        for change in clocks.changes(self.zone, since, last):
            total += self.pattern.count(since + offset, change.at - 1 + offset)
            since, offset = change.at - 1, change.new
        return total + self.pattern.count(since + offset, last + offset)
