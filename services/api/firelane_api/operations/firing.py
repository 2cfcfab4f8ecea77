"""Fires that a person asks for and that then go the way of any other: a test delivery, and a backfill."""

import time

from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, unacceptable
from firelane_api.operations import defined, samples
from firelane_api.operations.forms import Moment, Time, time_of
from firelane_api.operations.starting import must_be_runnable
from firelane_contracts import bodies, ids, schedules, topics
from firelane_contracts.entries import AutomationEntry
from firelane_contracts.events import Fire
from firelane_contracts.model import Model
from firelane_platform import tracing
from firelane_platform.bus import Message
from firelane_store import admission, audit, sweeping

MOST_SLOTS = 10_000

_BATCH = 500


class Sent(TypedDict):
    run_id: str


class Backfill(Model):
    since: Moment
    until: Moment | None = None
    """Both ends are included. Slots that are still to come are left to the schedule."""
    dry_run: bool = False


class Backfilled(TypedDict):
    slots: int
    already_run: int
    first: Time | None
    last: Time | None
    dry_run: bool


async def send(context: Context, caller: Caller, name: str, data: bytes, content_type: str) -> Sent:
    entry = await _runnable(context, caller, name)
    form = samples.form_of(data, content_type)
    data, payload = samples.as_fired(entry.trigger, data, form)
    shape = {} if entry.trigger.event else {"format": form.format, "charset": form.charset}
    body = await bodies.pack(data, context.parts.blobs, **shape)
    fire = entry.fire(ids.fresh(), time.time(), by=caller.name, body=body)
    fire.traceparent = tracing.origin("send", fire.id, fire.at, tracing.asked_by.get(), name)
    await context.parts.bus.publish(
        [Message(topics.FIRES, fire.encode(), entry.order_key(fire, data, payload))]
    )
    return {"run_id": fire.id}


async def backfill(context: Context, caller: Caller, name: str, request: Backfill) -> Backfilled:
    """Safe to repeat: a slot has one id, and so one turn."""
    entry, now = await _runnable(context, caller, name), time.time()
    slots = {ids.for_slot(entry.id, slot): slot for slot in _past_slots(entry, request, now)}
    known = await context.store.read(admission.known, list(slots))
    wanted = [(id, slot) for id, slot in slots.items() if id not in known]
    first, last = (time_of(pick(slots.values(), default=None)) for pick in (min, max))
    if wanted and not request.dry_run:
        change = audit.Change(
            "backfill", "automation", name, {"first": first, "last": last, "runs": len(wanted)}
        )
        await context.store.write(audit.record, caller.name, now, [change])
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            fires = [entry.fire(id, now, slot=slot, timing="backfill", by=caller.name) for id, slot in batch]
            await _hand_in(context, entry, fires)
    return {
        "slots": len(slots),
        "already_run": len(known),
        "first": first,
        "last": last,
        "dry_run": request.dry_run,
    }


async def _hand_in(context: Context, entry: AutomationEntry, slots: list[Fire]) -> None:
    if entry.trigger.record_table:
        await context.store.write(sweeping.owe, slots)
    else:
        await context.parts.bus.publish(
            [Message(topics.FIRES, f.encode(), entry.order_key(f)) for f in slots]
        )


async def _runnable(context: Context, caller: Caller, name: str) -> AutomationEntry:
    state = await context.store.read(defined.automation, name, lock=False)
    caller.must_run(state.plan.project, "automation", name, context.catalog.rules)
    must_be_runnable(state)
    return state.entry()


def _past_slots(entry: AutomationEntry, request: Backfill, now: float) -> list[float]:
    schedule = entry.trigger.schedule
    if schedule is None:
        raise Conflict(f"{entry.name!r} has a {entry.trigger.kind} trigger; only a schedule has past slots.")
    end = now if request.until is None else min(request.until, now)
    if request.since > end:
        raise unacceptable("since", "since must be in the past, and not after until")
    start = request.since - 0.001
    if (count := schedule.calendar.count(start, end)) > MOST_SLOTS:
        raise unacceptable("since", f"the range has {count} slots; backfill at most {MOST_SLOTS} at a time")
    return list(schedules.slots(schedule.calendar, start, end))
