"""The wall times that a cron expression names, with no zone in sight."""

from bisect import bisect_left, bisect_right
from calendar import monthrange
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import MAXYEAR, date
from functools import cached_property
from itertools import pairwise, takewhile

from firelane_contracts.schedules.clocks import DAY

# The rarest date, 29 February on a given weekday, comes back within 40 years.
HORIZON_YEARS = 60
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class Dates:
    """The days on which a schedule fires. A day is counted from 1970-01-01; Sunday is weekday 0."""

    days: frozenset[int]
    last_day: bool
    months: frozenset[int]
    weekdays: frozenset[int]
    nth_weekdays: frozenset[tuple[int, int]]
    either: bool
    _by_month_shape: dict[tuple[int, int], list[int]] = field(default_factory=dict, compare=False)

    def starting(self, day: int, years: int = HORIZON_YEARS) -> Iterator[int]:
        first = date.fromordinal(_EPOCH + day)
        for index in range(first.year * 12 + first.month - 1, min(first.year + years, MAXYEAR) * 12):
            year, month = index // 12, index % 12 + 1
            if month in self.months:
                eve = date(year, month, 1).toordinal() - _EPOCH - 1
                numbers = self._in_month(monthrange(year, month))
                yield from (eve + number for number in numbers[bisect_left(numbers, day - eve) :])

    @cached_property
    def fewest_days_apart(self) -> int:
        return min(later - earlier for earlier, later in pairwise(self.starting(0)))

    def _in_month(self, shape: tuple[int, int]) -> list[int]:
        if shape not in self._by_month_shape:
            self._by_month_shape[shape] = [n for n in range(1, shape[1] + 1) if self._matches(n, *shape)]
        return self._by_month_shape[shape]

    def _matches(self, number: int, days_after_monday: int, length: int) -> bool:
        weekday = (days_after_monday + number) % 7
        by_number = number in self.days or (self.last_day and number == length)
        by_weekday = weekday in self.weekdays or (weekday, (number + 6) // 7) in self.nth_weekdays
        return (by_number or by_weekday) if self.either else (by_number and by_weekday)


@dataclass(frozen=True, slots=True)
class Pattern:
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    dates: Dates
    wildcard_hour: bool

    @property
    def per_day(self) -> int:
        return len(self.hours) * len(self.minutes)

    def time(self, index: int) -> int:
        """The second of the day of one of a day's times."""
        hour, minute = divmod(index, len(self.minutes))
        return self.hours[hour] * 3600 + self.minutes[minute] * 60

    def after(self, wall: int) -> int | None:
        for day in self.dates.starting(wall // DAY):
            passed = self._passed(day, wall)
            if passed < self.per_day:
                return day * DAY + self.time(passed)
        return None

    def count(self, start: int, end: int) -> int:
        """The number of wall times in (start, end]."""
        days = takewhile(lambda day: day * DAY <= end, self.dates.starting(start // DAY, MAXYEAR))
        return sum(self._passed(day, end) - self._passed(day, start) for day in days)

    def shortest_gap(self) -> int:
        times = [self.time(index) for index in range(self.per_day)]
        times.append(times[0] + self.dates.fewest_days_apart * DAY)
        return min(later - earlier for earlier, later in pairwise(times))

    def _passed(self, day: int, wall: int) -> int:
        """How many of that day's times are at or before `wall`."""
        hour, second = divmod(wall - day * DAY, 3600)
        this_hour = bisect_right(self.minutes, second // 60) if hour in self.hours else 0
        return bisect_left(self.hours, hour) * len(self.minutes) + this_hour
