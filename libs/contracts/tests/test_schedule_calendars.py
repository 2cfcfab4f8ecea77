import subprocess
import sys
from collections import Counter
from datetime import datetime
from math import inf, nan

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firelane_contracts.schedules import every, once, slots, spread, zone

instants = st.floats(0, 4e9)


@pytest.mark.parametrize("name", ["America/New_York", "america/new_york", " AMERICA/NEW_YORK "])
def test_a_zone_is_found_in_any_letter_case(name):
    assert zone(name).key == "America/New_York"


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("Europe/Stokholm", "did you mean Europe/Stockholm"),
        ("New York", "did you mean America/New_York"),
        ("localtime", "use an IANA name"),
        ("", "use an IANA name"),
    ],
)
def test_an_unknown_zone_is_refused_with_advice(name, advice):
    with pytest.raises(ValueError, match=advice):
        zone(name)


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(1, 10**6), instants, instants)
def test_an_interval_steps_from_its_anchor(seconds, anchor, start):
    calendar, end = every(seconds, anchor), start + 10.5 * seconds
    found = list(slots(calendar, start, end))
    index = round((found[0] - anchor) / seconds)
    assert anchor + (index - 1) * seconds <= start < found[0]
    assert found == [anchor + k * seconds for k in range(index, index + len(found))]
    assert calendar.count(start, end) == len(found) >= 10
    assert calendar.count(found[0], found[-1]) == len(found) - 1
    assert calendar.count(end, start) == 0


@pytest.mark.parametrize("seconds", [0, -5, 1.5, inf, nan])
def test_an_interval_is_whole_seconds(seconds):
    with pytest.raises(ValueError, match="whole seconds, 1 or more"):
        every(seconds)


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(1, "Every second"), (900, "Every 15 minutes"), (5400, "Every 1 hour and 30 minutes")],
)
def test_an_interval_tells_its_pace(seconds, words):
    assert (every(seconds).describe(), every(seconds).shortest_gap()) == (words, seconds)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2027-03-01T09:00", "2027-03-01T14:00Z"),
        (" 2027-03-01 9:00:05\n", "2027-03-01T14:00:05Z"),
        ("2027-03-01t09:00:00.250z", "2027-03-01T09:00:00.25Z"),
        ("2027-03-01 09:00 +0530", "2027-03-01T03:30Z"),
        ("2027-03-01", "2027-03-01T05:00Z"),
        ("2027-03-14T02:30", "2027-03-14T03:00-04:00"),
        ("2027-11-07T01:30", "2027-11-07T01:30-04:00"),
        ("2027-11-07T01:30-05:00", "2027-11-07T06:30Z"),
    ],
)
def test_a_one_shot_has_one_slot(written, meant):
    calendar, slot = once(written, "America/New_York"), datetime.fromisoformat(meant).timestamp()
    assert list(slots(calendar, 0)) == [slot]
    assert (calendar.count(0, slot), calendar.count(slot, inf), calendar.shortest_gap()) == (1, 0, inf)


def test_a_one_shot_tells_the_time_it_will_fire():
    words = once("2027-03-14T02:30", "America/New_York").describe()
    assert words == "Once, on 2027-03-14 at 03:00 (America/New_York)"


@pytest.mark.parametrize(
    "written", ["01/02/2027", "27-03-01", "tomorrow", "2027-02-30", "2027-03-01T25:00", "2027-03-01 9:00 PM"]
)
def test_an_unclear_or_impossible_time_is_refused_naming_the_wanted_form(written):
    with pytest.raises(ValueError, match="write it as 2027-03-01T09:00"):
        once(written, "UTC")


def test_spread_fills_the_window_evenly_over_names_and_over_slots():
    for offsets in (
        [spread(f"job-{n}", 0, 60) for n in range(3000)],
        [spread("a", n, 60) for n in range(3000)],
    ):
        tenths = Counter(offset // 6 for offset in offsets)
        assert set(tenths) == set(range(10))
        assert min(tenths.values()) > 230
    assert spread("job", 0, 0) == 0


def test_spread_is_the_same_in_another_process_and_for_a_whole_float():
    code = "from firelane_contracts.schedules import spread; print(spread('job', 1800000000, 60))"
    assert float(subprocess.check_output([sys.executable, "-c", code])) == spread("job", 1.8e9, 60)
