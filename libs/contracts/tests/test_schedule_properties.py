"""Cron against two oracles: cronsim, and a walk through every minute."""

from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim, CronSimError
from hypothesis import given, settings
from hypothesis import strategies as st

from firelane_contracts.schedules import cron, slots

DAY = 86_400
ZONE_YEARS = [
    ("America/New_York", 2027),
    ("Europe/Stockholm", 2027),
    ("Europe/Dublin", 2027),  # its winter time is a negative saving
    ("Australia/Lord_Howe", 2027),  # half an hour
    ("Pacific/Chatham", 2027),  # at 02:45
    ("America/St_Johns", 2010),  # at 00:01, back into the day before
    ("America/Santiago", 2027),  # at midnight, as are the next three
    ("America/Havana", 2027),
    ("Africa/Cairo", 2027),
    ("America/Nuuk", 2027),
    ("Antarctica/Troll", 2027),  # two hours
    ("Africa/Casablanca", 2025),
    ("Pacific/Apia", 2011),  # skipped 30 December
    ("Pacific/Kwajalein", 1969),  # repeated 23 hours
    ("Asia/Kathmandu", 1985),  # a quarter of an hour
    ("Europe/London", 2090),
]
OFF_THE_HOUR = {"Australia/Lord_Howe", "Pacific/Chatham", "America/St_Johns", "Asia/Kathmandu"}
seeded = settings(derandomize=True, deadline=None, database=None)


def field(low, high):
    value, step = st.integers(low, high), st.integers(1, min(high, 20))
    span = st.tuples(value, value).map(lambda pair: f"{min(pair)}-{max(pair)}")
    term = st.one_of(value.map(str), span, st.builds("{}/{}".format, span | st.just("*"), step))
    return st.just("*") | st.lists(term, min_size=1, max_size=3).map(",".join)


def expressions(*fields):
    return st.tuples(*fields).map(" ".join)


times = expressions(field(0, 59), field(0, 3) | field(0, 23) | st.just("0,23"))
near_changes = expressions(times, st.sampled_from(["* * *", "* * *", "* * 0", "*/2 * *", "30 * 6"]))
dates = expressions(field(1, 31) | st.sampled_from(["L", "15,L"]), field(1, 12), field(0, 7))
nth_dates = expressions(st.just("*"), field(1, 12), st.sampled_from(["1#1", "7#2", "fri#5", "2#2,4#4"]))


@cache
def change_days(name, year):
    start = int(datetime(year, 1, 1, tzinfo=UTC).timestamp())
    offsets = {day: local(day, name).utcoffset() for day in range(start, start + 367 * DAY, DAY)}
    return [day for day, following in pairwise(offsets) if offsets[day] != offsets[following]]


def local(instant, name):
    return datetime.fromtimestamp(instant, ZoneInfo(name))


@cache
def clock_readings(name, start, end):
    return [(instant, local(instant, name).replace(tzinfo=None)) for instant in range(start, end + 1, 60)]


def walk(expression, name, start, end):
    fields = CronSim(expression, datetime.now(UTC))

    def matches(wall):
        return wall.minute in fields.minutes and wall.hour in fields.hours and fields.match_day(wall)

    (_, latest), *readings = clock_readings(name, start, end)
    if expression.split()[1].startswith("*"):
        return [instant for instant, wall in readings if matches(wall)]
    found, minute = [], timedelta(minutes=1)
    for instant, wall in readings:
        if any(matches(wall - minute * back) for back in range((wall - latest) // minute)):
            found.append(instant)
        latest = max(latest, wall)
    return found


def by_cronsim(expression, name, start):
    return (moment.timestamp() for moment in CronSim(expression, local(start, name)))


@pytest.mark.parametrize(("name", "year"), ZONE_YEARS)
@settings(seeded, max_examples=20)
@given(expression=near_changes, data=st.data())
def test_slots_around_a_clock_change_match_a_walk_through_every_minute(name, year, expression, data):
    day = data.draw(st.sampled_from(change_days(name, year)))
    start, end = day - DAY // 4, day + 2 * DAY
    calendar, expected = cron(expression, name), walk(expression, name, start, end)
    assert list(slots(calendar, start, end)) == expected
    assert calendar.count(start, end) == len(expected)
    for instant in range(day - 1, day + DAY, 1800):
        for asked in (instant + 0.5, instant + 1):
            later = [slot for slot in expected if slot > asked]
            assert not later or calendar.after(asked) == later[0]
            assert (calendar.count(start, asked), calendar.count(asked, end)) == (
                len(expected) - len(later),
                len(later),
            )


@pytest.mark.parametrize(("name", "year"), ZONE_YEARS)
@settings(seeded, max_examples=15)
@given(expression=near_changes, data=st.data())
def test_slots_around_a_clock_change_match_cronsim_where_the_rules_agree(name, year, expression, data):
    day = data.draw(st.sampled_from(change_days(name, year)))
    start, end = day - DAY // 4, day + 2 * DAY
    minute, hour, rest = expression.split(maxsplit=2)
    # In real time cronsim moves by whole hours, so at these changes it can go wrong or loop for ever.
    if name in OFF_THE_HOUR:
        hour = hour.replace("*", "0-23")
    # cronsim follows real time for a wildcard minute too; for us only the hour decides, as the walk checks.
    expression = f"{minute.replace('*', '0-59')} {hour} {rest}"
    expected = list(takewhile(lambda slot: slot <= end, by_cronsim(expression, name, start)))
    assert list(slots(cron(expression, name), start, end)) == expected


@settings(seeded, max_examples=300)
@given(expressions(times, dates | nth_dates), st.integers(1_700_000_000, 4_200_000_000))
def test_fields_mean_what_they_mean_to_cronsim(expression, start):
    try:
        expected = list(islice(by_cronsim(expression, "UTC", start), 30))
    except CronSimError:
        with pytest.raises(ValueError, match="never fires"):
            cron(expression, "UTC")
        return
    calendar = cron(expression, "UTC")
    assert list(islice(slots(calendar, start), 30)) == expected
    assert calendar.count(start, expected[-1]) == 30
    assert calendar.shortest_gap() <= min(later - earlier for earlier, later in pairwise(expected))
