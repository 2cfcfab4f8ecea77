"""From the text of a cron expression to its pattern."""

from functools import lru_cache

from firelane_contracts.schedules.fields import Field, expand
from firelane_contracts.schedules.patterns import Dates, Pattern

_MAX_LENGTH = 1000
_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def parse(expression: str) -> Pattern:
    minute, hour, day, month, weekday = _five_fields(expression)
    return Pattern(
        minutes=expand(Field.MINUTE, minute),
        hours=expand(Field.HOUR, hour),
        dates=_dates("*" if day == "?" else day, month, "*" if weekday == "?" else weekday),
        wildcard_hour=hour.startswith("*"),
    )


def _five_fields(expression: str) -> list[str]:
    if len(expression) > _MAX_LENGTH:
        raise ValueError(f"A cron expression has at most {_MAX_LENGTH} characters: use ranges and steps")
    text = expression.strip().lower()
    if text.startswith("@") and text not in _ALIASES:
        raise ValueError(f"Unknown cron alias {expression!r}: use five fields or {', '.join(_ALIASES)}")
    fields = _ALIASES.get(text, text).split()
    if len(fields) != 5:
        extra = ". Seconds and years are not supported: use `every` or `at`" if len(fields) > 5 else ""
        raise ValueError(
            "A cron expression has five fields (minute, hour, day of month, month, day of week), "
            f"but {expression!r} has {len(fields)}{extra}"
        )
    return fields


@lru_cache(maxsize=4096)
def _dates(day: str, month: str, weekday: str) -> Dates:
    terms = day.split(",")
    nth_weekdays = _nth_weekdays(day, weekday) if "#" in weekday else frozenset()
    return Dates(
        days=frozenset(n for term in terms if term != "l" for n in expand(Field.DAY_OF_MONTH, term)),
        last_day="l" in terms,
        months=frozenset(expand(Field.MONTH, month)),
        weekdays=frozenset(() if nth_weekdays else expand(Field.DAY_OF_WEEK, weekday)),
        nth_weekdays=nth_weekdays,
        # cron looks only at the first character, so */2 must match along with the other field.
        either=not (day.startswith("*") or weekday.startswith("*")),
    )


def _nth_weekdays(day: str, weekday: str) -> frozenset[tuple[int, int]]:
    if day != "*":
        raise Field.DAY_OF_WEEK.refusal(weekday, "crons differ on # beside a day of month; make that one *")
    return frozenset(_nth_weekday(term) for term in weekday.split(","))


def _nth_weekday(term: str) -> tuple[int, int]:
    name, _, nth = term.partition("#")
    if not name.isalnum() or nth not in {"1", "2", "3", "4", "5"}:
        raise Field.DAY_OF_WEEK.refusal(term, "with #, each item is one day and 1 to 5, as in MON#1,MON#3")
    return expand(Field.DAY_OF_WEEK, name)[0], int(nth)
