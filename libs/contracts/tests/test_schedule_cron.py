from datetime import datetime
from itertools import islice

import pytest

from firelane_contracts.schedules import PRESETS, cron, slots

DAY = 86_400
NEW_YORK = "America/New_York"


def at(text):
    return datetime.fromisoformat(text).timestamp()


NEW_YEAR = at("2027-01-01T00:00Z")


def first_slots(expression):
    return list(islice(slots(cron(expression, "UTC"), NEW_YEAR), 40))


@pytest.mark.parametrize(
    ("expression", "slot", "following"),
    [
        ("30 2 * * *", "2027-03-14T03:00-04:00", "2027-03-15T02:30-04:00"),
        ("30 1 * * *", "2027-11-07T01:30-04:00", "2027-11-08T01:30-05:00"),
        ("*/15 2 * * *", "2027-03-14T03:00-04:00", "2027-03-15T02:00-04:00"),
        ("0 2,3 * * *", "2027-03-14T03:00-04:00", "2027-03-15T02:00-04:00"),
    ],
)
def test_a_skipped_or_repeated_time_fires_once_from_whatever_instant(expression, slot, following):
    calendar, slot, following = cron(expression, NEW_YORK), at(slot), at(following)
    assert {calendar.after(slot - early) for early in range(1, 4 * 3600, 7)} == {slot}
    assert {calendar.after(slot + late) for late in range(0, 4 * 3600, 7)} == {following}


@pytest.mark.parametrize(
    ("expression", "day", "count"),
    [("30 * * * *", "11-07T00:00-04:00", 4), ("30 0-23 * * *", "11-07T00:00-04:00", 3)],
)
def test_only_a_wildcard_hour_fires_in_both_passes_of_a_repeated_hour(expression, day, count):
    start = at(f"2027-{day}")
    assert len(list(slots(cron(expression, NEW_YORK), start, start + 4 * 3600))) == count


def test_a_year_of_minutes_is_counted():
    assert cron("* * * * *", NEW_YORK).count(NEW_YEAR, NEW_YEAR + 365 * DAY) == 365 * 1440
    assert cron("* 0-23 * * *", NEW_YORK).count(NEW_YEAR, NEW_YEAR + 365 * DAY) == 365 * 1440 - 60


@pytest.mark.parametrize("expression", ["* * * * *", "* 0-23 * * *"])
def test_a_backward_range_and_the_end_of_time_hold_no_slots(expression):
    calendar = cron(expression, NEW_YORK)
    assert calendar.count(NEW_YEAR + DAY, NEW_YEAR) == 0
    assert calendar.after(at("9999-12-31T23:59Z")) is None
    assert calendar.after(float("inf")) is None


@pytest.mark.parametrize("expression", ["0 0 29 2 */7", "0 */24 29 2 */7"])
def test_the_rarest_date_is_found_forty_years_on(expression):
    assert cron(expression, NEW_YORK).after(at("2088-03-01T00:00Z")) == at("2128-02-29T00:00-05:00")


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("5-5 * * * *", "5 * * * *"),
        ("5-5/2 3-03 * Jan-1 sun-SUN", "5 3 * 1 0"),
        ("0 0 * * 7", "0 0 * * 0"),
        ("0 0 * * 7-7", "0 0 * * 0"),
        ("0 0 * * 0-7", "0 0 * * *"),
        ("0 0 * * FRI-sun", "0 0 * * 0,5,6"),
        ("0 0 * mar-May Thu", "0 0 * 3,4,5 4"),
        (" 0\t9\u00a0 * *  1-5\r\n", "0 9 * * 1-5"),
        ("10/20 * ? * *", "10,30,50 * * * *"),
        ("*/60 * * * *", "0 * * * *"),
        (" @Daily ", "0 0 * * *"),
        ("@annually", "0 0 1 1 *"),
        ("0 0 30 2 1", "0 0 * 2 1"),
    ],
)
def test_spellings_of_one_schedule_fire_alike(written, plain):
    assert first_slots(written) == first_slots(plain)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("* * * * * *", "Seconds and years are not supported"),
        ("* * * *", "five fields"),
        ("", "five fields"),
        ("@reboot", "Unknown cron alias"),
        ("0 0 30 2 *", "never fires"),
        ("0 0 31 4,6 */2", "never fires"),
        ("H * * * *", "random and hashed"),
        ("R(0-30) * * * *", "random and hashed"),
        ("0~30 * * * *", "random and hashed"),
        ("0 22-2 * * *", "backwards"),
        ("*/90 * * * *", "step must be from 1 to 60"),
        ("*/0 * * * *", "step must be"),
        ("60 * * * *", "minute '60'.*0-59"),
        ("0 24 * * *", "hour '24'.*0-23"),
        ("0 0 0 * *", "day of month '0'"),
        ("0 0 * 0 *", "month '0'"),
        ("0 0 * * 8", "day of week '8'"),
        ("0 0 * * jan", "day of week 'jan'"),
        ("1,,2 * * * *", "minute ''"),
        ("0 0 15W * *", "day of month '15w'"),
        ("0 0 * * 5L", "day of week '5l'"),
        ("0 0 * * L5", "day of week 'l5'"),
        ("0 0 * * 1/2", "write 1-6/2"),
        ("0 0 1 * 1#2", "beside a day of month"),
        ("0 0 * * 1#2,3", "each item is one day"),
        ("0 0 * * 1#6", "1 to 5"),
        ("1," * 600 + "1 * * * *", "at most 1000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_expression_is_refused_with_its_cause(expression, cause):
    with pytest.raises(ValueError, match=cause):
        cron(expression, "UTC")


def test_a_time_that_a_clock_change_always_skips_is_refused():
    with pytest.raises(ValueError, match="never fires: a clock change"):
        cron("0 */24 * 3 sun#2", "America/Havana")


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("0 9 * * 1-5", "At 09:00, Monday to Friday"),
        ("30 9,17 * * *", "At 09:30 and 17:30, every day"),
        ("* * * * *", "Every minute"),
        ("*/15 9-17 * * 6,0", "Every 15 minutes from 09:00 to 17:45, on Saturday and Sunday"),
        ("*/25 * * * *", "At minutes 0, 25 and 50 of every hour"),
        ("0 * * * *", "Every hour"),
        ("5 * * * *", "Every hour at minute 5"),
        ("5 */2 * * *", "Every 2 hours from 00:05"),
        ("0 8-18 * * *", "At minute 0 of every hour from 08:00 to 18:00"),
        ("*/10 1,4-6 * * *", "Every 10 minutes during hours 1 and 4 to 6"),
        ("0 0 1,15 * 1", "At 00:00, on days 1 and 15 of the month and also every Monday"),
        ("0 0 */15 * 1,3", "At 00:00, on days 1, 16 and 31 of the month if it is a Monday or Wednesday"),
        ("0 0 1-31 * 1", "At 00:00, every day"),
        ("0 0 1 * 0-6", "At 00:00, every day"),
        ("0 0 15,L 1-3 *", "At 00:00, on day 15 and the last day of the month, only in January to March"),
        ("0 0 * * 5#2", "At 00:00, on the second Friday of the month"),
    ],
)
def test_the_timing_is_told_in_plain_words(expression, words):
    assert cron(expression, "europe/stockholm").describe() == f"{words} (Europe/Stockholm)"


@pytest.mark.parametrize(
    ("expression", "gap"),
    [
        ("*/7 * * * *", 240),
        ("0 0,23 * * *", 3600),
        ("0 0,23 * * 1", 23 * 3600),
        ("0 0 1,31 * *", DAY),
        ("0 0 29 2 */7", 10_227 * DAY),
    ],
)
def test_the_shortest_gap_reaches_across_hours_days_and_months(expression, gap):
    assert cron(expression, NEW_YORK).shortest_gap() == gap


def test_presets_keep_the_pace_of_their_names():
    assert {name: cron(text, NEW_YORK).shortest_gap() for name, text in PRESETS.items()} == {
        "every_15_minutes": 900,
        "every_30_minutes": 1800,
        "hourly": 3600,
        "daily": DAY,
        "weekly": 7 * DAY,
        "monthly": 28 * DAY,
    }
