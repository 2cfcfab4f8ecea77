"""The fires that a schedule owes, from its cursor up to now."""

from firelane_contracts import ids
from firelane_contracts.entries import AutomationEntry
from firelane_contracts.events import Fire, Refusal
from firelane_contracts.moments import rfc3339

# Keeps one transaction short. The cursor stays due, and the next takes the rest.
_MOST_SLOTS = 200


def owed(entry: AutomationEntry, cursor: float, now: float) -> tuple[list[Fire], float | None]:
    """The fires, and the slot that comes after them."""
    schedule = entry.trigger.schedule
    assert schedule is not None
    if schedule.at and cursor < (entry.active_since or 0):
        return [
            _missed(entry, cursor, 1, "paused", "Its time came while the automation was not active.")
        ], None
    calendar, fires = schedule.calendar, []
    slot: float | None = cursor
    too_old = (
        now - schedule.catch_up.seconds - (schedule.start_window.seconds if schedule.start_window else 0)
    )
    if cursor <= too_old:
        count = 1 + calendar.count(cursor, too_old)
        which = (
            f"The slot at {rfc3339(cursor)} was"
            if count == 1
            else f"{count} slots from {rfc3339(cursor)} on were"
        )
        detail = f"{which} more than {schedule.catch_up} old when a scheduler next ran."
        fires.append(_missed(entry, cursor, count, "catch_up_window", detail))
        slot = calendar.after(too_old)
    due: list[tuple[float, float]] = []
    while slot is not None and len(due) < _MOST_SLOTS and (at := schedule.due(entry.id, slot)) <= now:
        due.append((slot, at))
        slot = calendar.after(slot)
    timing = "catch_up" if len(due) > 1 else None
    return fires + [
        entry.fire(ids.for_slot(entry.id, one), at, slot=one, timing=timing) for one, at in due
    ], slot


def _missed(entry: AutomationEntry, slot: float, count: int, reason: str, detail: str) -> Fire:
    refusal = Refusal(status="missed", reason=reason, detail=detail, count=count)
    return entry.fire(ids.derived(entry.id, "missed", int(slot)), slot, slot=slot, refusal=refusal)
