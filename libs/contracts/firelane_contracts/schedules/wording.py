"""A cron pattern in plain words, made from the values that fire and not from how they were written."""

from collections.abc import Callable, Iterable
from itertools import groupby

from firelane_contracts.schedules.patterns import Dates, Pattern

# Not the `calendar` module's names, which follow the locale.
_WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_NTH = ("first", "second", "third", "fourth", "fifth")
_MOST_TIMES_LISTED = 8


def describe(pattern: Pattern) -> str:
    days = _days(pattern.dates) or ("every day" if pattern.per_day <= _MOST_TIMES_LISTED else "")
    return ", ".join(filter(None, [_times(pattern), days, _months(pattern.dates)]))


def join(items: list[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _times(pattern: Pattern) -> str:
    if pattern.per_day <= _MOST_TIMES_LISTED:
        return "At " + join([_clock(pattern.time(index)) for index in range(pattern.per_day)])
    minutes, hours = pattern.minutes, pattern.hours
    if len(minutes) == 1 and (step := _even_step(hours, 24)):
        start = "Every hour" if step == 1 else f"Every {step} hours from {_clock(pattern.time(0))}"
        return f"{start} at minute {minutes[0]}" if step == 1 and minutes[0] else start
    if len(hours) == 24:
        return _minutes(minutes, " of every hour")
    if hours[-1] - hours[0] == len(hours) - 1:
        first, last = _clock(pattern.time(0)), _clock(pattern.time(pattern.per_day - 1))
        return f"{_minutes(minutes, ' of every hour')} from {first} to {last}"
    return f"{_minutes(minutes)} during {_numbered('hour', hours)}"


def _minutes(minutes: tuple[int, ...], scope: str = "") -> str:
    if len(minutes) > 1 and (step := _even_step(minutes, 60)):
        return "Every minute" if step == 1 else f"Every {step} minutes"
    return f"At {_numbered('minute', minutes)}{scope}"


def _even_step(values: tuple[int, ...], size: int) -> int | None:
    """The step of values that start at 0 and keep their pace into the next hour or day, as */7 does not."""
    step = size // len(values)
    return step if size % step == 0 and values == tuple(range(0, size, step)) else None


def _days(dates: Dates) -> str:
    if dates.nth_weekdays:
        names = [f"the {_NTH[nth - 1]} {_WEEKDAYS[day]}" for day, nth in sorted(dates.nth_weekdays)]
        return f"on {join(names)} of the month"
    any_number, any_weekday = len(dates.days) == 31, len(dates.weekdays) == 7
    if (any_number and any_weekday) or (dates.either and (any_number or any_weekday)):
        return ""
    weekdays = _runs((day or 7 for day in dates.weekdays), lambda day: _WEEKDAYS[day % 7])
    if any_number:
        return join(weekdays) if " to " in weekdays[0] else f"on {join(weekdays)}"
    if any_weekday:
        return _days_of_month(dates)
    if dates.either:
        return f"{_days_of_month(dates)} and also every {join(weekdays)}"
    return f"{_days_of_month(dates)} if it is a {join(weekdays, 'or')}"


def _days_of_month(dates: Dates) -> str:
    numbers = [_numbered("day", tuple(dates.days))] if dates.days else []
    return f"on {join([*numbers, 'the last day'] if dates.last_day else numbers)} of the month"


def _months(dates: Dates) -> str:
    return "" if len(dates.months) == 12 else f"only in {join(_runs(dates.months, lambda n: _MONTHS[n - 1]))}"


def _numbered(noun: str, values: tuple[int, ...]) -> str:
    return f"{noun}{'s' if len(values) > 1 else ''} {join(_runs(values, str))}"


def _runs(values: Iterable[int], name: Callable[[int], str]) -> list[str]:
    """Names in order, with three or more in a row as "first to last"."""
    items = []
    for _, run in groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0]):
        names = [name(value) for _, value in run]
        items += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return items


def _clock(second: int) -> str:
    return f"{second // 3600:02}:{second // 60 % 60:02}"
