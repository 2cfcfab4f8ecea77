"""Between instants and a zone's wall clock.

A wall time is what the clock shows, counted in seconds as if it were UTC: an instant plus its offset.
"""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from math import floor
from typing import NamedTuple
from zoneinfo import ZoneInfo

DAY = 86_400
_BLOCK = 128 * DAY
# About a year inside what `datetime` holds, to leave room around an instant. Slots end with the year 9998.
_FIRST = int(datetime(2, 1, 1, tzinfo=UTC).timestamp())
_LAST = int(datetime(9999, 1, 2, tzinfo=UTC).timestamp())


class Change(NamedTuple):
    """From the instant `at`, the offset is `new`."""

    at: int
    old: int
    new: int


def whole_second(instant: float) -> int:
    return floor(min(max(instant, _FIRST), _LAST))


def offset(zone: ZoneInfo, instant: int) -> int:
    return _offset_of(datetime.fromtimestamp(instant, zone))


def changes(zone: ZoneInfo, start: int, end: int) -> Iterator[Change]:
    """The clock changes in (start, end], in order."""
    for block in range(start // _BLOCK, end // _BLOCK + 1):
        for change in _changes_in(zone, block):
            if start < change.at <= end:
                yield change


def latest_shown(zone: ZoneInfo, instant: int) -> int:
    """The latest wall time shown so far. It stands still while the clock repeats itself."""
    before_changes = [change.at - 1 + change.old for change in changes(zone, instant - DAY, instant)]
    return max([instant + offset(zone, instant), *before_changes])


def first_reached(zone: ZoneInfo, wall: int) -> int:
    """When the clock first shows `wall`, or jumps over it."""
    # For a repeated or a skipped time, `datetime` takes the offset from before the change.
    instant = wall - _offset_of(datetime.fromtimestamp(wall, UTC).replace(tzinfo=zone))
    if skipped := instant + offset(zone, instant) - wall:
        return next(changes(zone, instant - skipped, instant)).at
    return instant


def _offset_of(moment: datetime) -> int:
    delta = moment.utcoffset()
    return int(delta.total_seconds()) if delta else 0


@lru_cache(maxsize=8192)
def _changes_in(zone: ZoneInfo, block: int) -> tuple[Change, ...]:
    # `zoneinfo` does not list changes. No zone has two within a day, so a daily probe finds them all.
    days = range(block * _BLOCK, (block + 1) * _BLOCK, DAY)
    return tuple(_change_in(zone, day) for day in days if offset(zone, day) != offset(zone, day + DAY))


def _change_in(zone: ZoneInfo, day: int) -> Change:
    old = offset(zone, day)
    at = day + bisect_left(range(day, day + DAY), True, key=lambda instant: offset(zone, instant) != old)
    return Change(at, old, offset(zone, at))
