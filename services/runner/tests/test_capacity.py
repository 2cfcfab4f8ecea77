from hypothesis import given
from hypothesis import strategies as st

from firelane_runner.capacity import Capacity


def fill(capacity, definition, size=0):
    taken = 0
    while capacity.room(definition):
        capacity.take(definition, size)
        taken += 1
    return taken


def test_one_automation_gets_a_third_and_a_dozen_hanging_ones_leave_room():
    capacity = Capacity(1024)
    assert fill(capacity, "first") == 341
    assert all(fill(capacity, f"hanging-{number}") for number in range(12))


def test_large_payloads_take_more_slots():
    assert fill(Capacity(1024), "uploads", 25 * 2**20) == 4


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 30 * 2**20))))
def test_giving_everything_back_restores_all_the_room(runs):
    capacity = Capacity(64)
    for run in runs:
        capacity.take(*run)
    for run in reversed(runs):
        capacity.give_back(*run)
    assert (capacity.free, capacity.room("a")) == (64, Capacity(64).room("a"))
