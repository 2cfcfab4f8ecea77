"""Schedules that fire once."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf
from zoneinfo import ZoneInfo

from firelane_contracts.schedules import clocks
from firelane_contracts.schedules.calendars import Calendar
from firelane_contracts.schedules.zones import zone

_SPELLING = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)(?:(?:T|\s+)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?)"
    r"\s*(?P<offset>Z|[+-]\d\d(?::?[0-5]\d)?)?)?"
)
_WANTED = "write it as 2027-03-01T09:00, with optional seconds and an optional offset such as Z or +01:00"


def once(at: str, timezone: str) -> Calendar:
    """One slot, at a time in the zone unless `at` has an offset. A date alone means its start."""
    place, moment = zone(timezone), _read(at)
    if moment.tzinfo:
        return _OneShot(moment.timestamp(), place)
    wall = int(moment.replace(tzinfo=UTC, microsecond=0).timestamp())
    return _OneShot(clocks.first_reached(place, wall) + moment.microsecond / 1e6, place)


def _read(at: str) -> datetime:
    if not (parts := _SPELLING.fullmatch(at.strip().upper())):
        raise ValueError(f"Cannot tell which time {at[:64]!r} means: {_WANTED}")
    date, hour, rest, offset = parts.groups("")
    try:
        moment = datetime.fromisoformat(f"{date}T{hour:0>2}{rest}{offset}")
    except ValueError as error:
        raise ValueError(f"There is no time {at[:64]!r} ({error}): {_WANTED}") from None
    if not 1970 <= moment.year <= 9998:
        raise ValueError(f"The time {at[:64]!r} is out of range: give a year from 1970 to 9998")
    return moment


@dataclass(frozen=True, slots=True)
class _OneShot:
    slot: float
    zone: ZoneInfo

    def after(self, instant: float) -> float | None:
        return self.slot if instant < self.slot else None

    def count(self, start: float, end: float) -> int:
        return int(start < self.slot <= end)

    def describe(self) -> str:
        moment = datetime.fromtimestamp(self.slot, self.zone)
        time = f"{moment:%H:%M:%S}".removesuffix(":00")
        return f"Once, on {moment:%Y-%m-%d} at {time} ({self.zone.key})"

    def shortest_gap(self) -> float:
        return inf
