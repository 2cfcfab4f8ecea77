"""What became of a delivery or a slot, in plain words."""

import time
from typing import Any

from sqlalchemy import Connection, select
from typing_extensions import TypedDict

from firelane_api.operations.forms import Time
from firelane_api.operations.vitals import Finding, finding
from firelane_contracts import ids
from firelane_contracts.definitions.schedule import Schedule
from firelane_contracts.moments import rfc3339
from firelane_contracts.statuses import LIVE, AutomationStatus, RunStatus
from firelane_store import queues
from firelane_store.lifecycle import AutomationState
from firelane_store.schema.runs import NOT_SUCCEEDED, places, runs
from firelane_store.sequence import seq_at

_SHOWN = 10


class Delivery(TypedDict):
    run_id: str
    at: Time
    status: RunStatus
    reason: str | None
    text: str


def near(connection: Connection, state: AutomationState, at: float | None) -> list[Delivery]:
    """The latest, or those on either side of `at`. Newest first."""
    its = select(runs).where(runs.c.definition_id == state.plan.id)
    edge = 2**63 - 1 if at is None else seq_at(at)
    after = connection.execute(its.where(runs.c.seq >= edge).order_by(runs.c.seq).limit(_SHOWN // 2)).all()
    earlier = its.where(runs.c.seq < edge).order_by(runs.c.seq.desc()).limit(_SHOWN - len(after))
    return [
        {
            "run_id": run.id,
            "at": rfc3339(run.accepted_at),
            "status": run.status,
            "reason": run.reason,
            "text": _told(connection, state, run),
        }
        for run in (*reversed(after), *connection.execute(earlier).all())
    ]


def of_slot(
    connection: Connection, state: AutomationState, schedule: Schedule, at: float, status: AutomationStatus
) -> Finding:
    """A time given to the minute stands for all of that minute."""
    slot = schedule.calendar.after(int(at) - 0.001)
    if slot is None or slot >= int(at) + (1 if at % 60 else 60):
        following = f"The first after it is at {rfc3339(slot)}." if slot else "There is none after it."
        words = schedule.calendar.describe()
        return finding("slot", f"{rfc3339(at)} is not a slot of the schedule ({words}). {following}")
    opening = f"{rfc3339(slot)} is a slot."
    if run := _run_of(connection, state, schedule, slot):
        text = f"{opening} Run {run.id}: {_told(connection, state, run)}"
        return finding("slot", text, run.status not in (*LIVE, "succeeded"))
    if (due := schedule.due(state.plan.id, slot)) > time.time():
        return finding("slot", f"{opening} It is not due until {rfc3339(due)}.", False)
    if status != "active":
        return finding("slot", f"{opening} It did not fire, because the automation was not active.")
    return finding("slot", f"{opening} It has no entry: it has yet to be admitted, or has left the history.")


def _run_of(connection: Connection, state: AutomationState, schedule: Schedule, slot: float) -> Any:
    if run := connection.execute(select(runs).where(runs.c.id == ids.for_slot(state.plan.id, slot))).first():
        return run
    if schedule.table:
        its = select(runs).where(runs.c.definition_id == state.plan.id, runs.c.slot == slot)
        first = its.where(runs.c.seq >= seq_at(slot)).order_by(runs.c.seq).limit(1)
        if run := connection.execute(first).first():
            return run
    query = select(runs, runs.c.count.label("slots")).where(
        runs.c.definition_id == state.plan.id, runs.c.status == "missed", NOT_SUCCEEDED, runs.c.slot <= slot
    )
    # One entry stands for a stretch of missed slots.
    missed = connection.execute(query.order_by(runs.c.seq.desc()).limit(1)).first()
    return missed if missed and schedule.calendar.count(missed.slot, slot) < (missed.slots or 1) else None


def _told(connection: Connection, state: AutomationState, run: Any) -> str:
    if run.status == "queued":
        return _waiting_to_start(connection, state, run)
    text = run.status.replace("_", " ").capitalize()
    if run.status == "waiting":
        text += " for an event" * bool(run.wait_key) + (
            f" until {rfc3339(run.wake_at)}" if run.wake_at else ""
        )
    if run.reason:
        text += f" ({run.reason.replace('_', ' ')})"
    if run.rerun_of:
        text += f", as a rerun of {run.rerun_of}"
    return f"{text}. {run.error or run.detail or ''}".rstrip()


def _waiting_to_start(connection: Connection, state: AutomationState, run: Any) -> str:
    if state.held and run.queue == queues.new_runs(state.plan.id):
        return "Held by the pause. It goes on when the automation is resumed."
    if run.gate == "lanes":
        # `blocked_by` names the run that was in the way on arrival, which may have ended since.
        lanes = select(places.c.lane).where(places.c.run_seq == run.seq, places.c.slot.is_(None))
        holders = select(places.c.run_id).where(places.c.lane.in_(lanes), places.c.slot.is_not(None))
        return f"Waiting behind run {connection.scalar(holders.limit(1)) or run.blocked_by}."
    if run.gate and run.wake_at:
        return f"Held by its {run.gate} until {rfc3339(run.wake_at)}."
    return "Waiting for a runner to have room."
