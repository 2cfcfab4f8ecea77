"""Firing schedules. A cursor moves in the transaction that queues its fires, so any number of schedulers
can run and each slot fires once."""

import asyncio
import time
from collections.abc import Mapping

from prometheus_client import Histogram
from sqlalchemy import Connection, bindparam, func, select

from firelane_contracts import topics
from firelane_contracts.catalog import Catalog
from firelane_contracts.entries import AutomationEntry
from firelane_platform import tracing
from firelane_platform.database.bulk import update_by
from firelane_platform.database.sql import among
from firelane_platform.outage import persist, rest
from firelane_platform.pacing import paced
from firelane_scheduler import slots
from firelane_store import audit, lifecycle, outbox, sweeping
from firelane_store.outbox import Store
from firelane_store.schema.definitions import automations, definitions

_LOOK_SECONDS = paced(1.0)
_BATCH = 250
# What is due but locked is in another scheduler's hands.
_CONTENDED_SECONDS = 0.02

_SCHEDULED = automations.c.due_at.is_not(None)
_NEXT = select(func.min(automations.c.due_at)).where(_SCHEDULED)
_DUE = (
    select(automations.c.id, automations.c.next_slot, automations.c.active_since, automations.c.due_at)
    .where(_SCHEDULED, automations.c.due_at <= bindparam("now"))
    .order_by(automations.c.due_at)
    .limit(_BATCH)
    .with_for_update(skip_locked=True)
)
_VERSIONS = select(definitions.c.id, definitions.c.version).where(among(definitions.c.id, "ids"))
_ADVANCE = update_by(automations.c.id, "next_slot", "due_at")

_lateness = Histogram(
    "firelane_schedule_lateness_seconds",
    "From when a slot was due to when it was fired",
    buckets=(0.01, 0.05, 0.1, 0.5, 1, 5, 60, 600),
)


class Clock:
    def __init__(self, catalog: Catalog, store: Store, swept: asyncio.Event) -> None:
        self._swept = swept
        self._catalog = catalog
        self._store = store
        self._changed = asyncio.Event()
        catalog.watch(lambda _: self._changed.set())

    async def run(self) -> None:
        while True:
            self._changed.clear()
            due_at = await persist(lambda: self._store.read(lambda connection: connection.scalar(_NEXT)))
            if due_at is None or due_at > time.time():
                await rest(self._changed, min(_LOOK_SECONDS, (due_at or float("inf")) - time.time()))
            if due_at is not None and due_at <= time.time():
                await self._fire()

    async def _fire(self) -> None:
        while True:
            late = await persist(lambda: self._store.write(_fire_due, self._catalog.automations, self._swept))
            for seconds in late:
                _lateness.observe(seconds)
            if len(late) < _BATCH:
                break
        if not late:
            await asyncio.sleep(_CONTENDED_SECONDS)


def _fire_due(
    connection: Connection, known: Mapping[str, AutomationEntry], swept: asyncio.Event
) -> list[float]:
    """Returns how late each schedule was."""
    now = time.time()
    due = connection.execute(_DUE, {"now": now}).all()
    entries = _entries(connection, {row.id: row.active_since for row in due}, known)
    cursors, finished, with_tables = [], [], []
    for row in due:
        entry = entries[row.id]
        fires, following = slots.owed(entry, row.next_slot, now)
        for fire in fires:
            if tracing.on:
                fire.traceparent = tracing.origin("schedule", fire.id, now, automation=entry.name)
            if entry.trigger.record_table and not fire.refusal:
                with_tables.append(fire)
            else:
                outbox.send(connection, topics.FIRES, fire, entry.order_key(fire))
        if following is None or entry.trigger.schedule is None:
            finished.append(row.id)
        else:
            due_at = entry.trigger.schedule.due(row.id, following)
            cursors.append({"key": row.id, "next_slot": following, "due_at": due_at})
    _ADVANCE(connection, cursors)
    if with_tables:
        sweeping.owe(connection, with_tables)
        outbox.afterwards(connection, swept.set)
    if finished:
        states = lifecycle.load(connection, among(automations.c.id, finished))
        lifecycle.move(connection, states, "complete", audit.FIRELANE, now)
    return [now - row.due_at for row in due]


def _entries(
    connection: Connection, active_since: Mapping[str, float], known: Mapping[str, AutomationEntry]
) -> dict[str, AutomationEntry]:
    """From the catalog where it agrees with the locked rows, which saves decoding each plan."""
    entries = {}
    for id, version in connection.execute(_VERSIONS, {"ids": list(active_since)}):
        entry = known.get(id)
        if entry and (entry.definition_version, entry.status, entry.active_since) == (
            version,
            "active",
            active_since[id],
        ):
            entries[id] = entry
    if stale := active_since.keys() - entries.keys():
        states = lifecycle.load(connection, among(automations.c.id, stale), lock=False)
        entries |= {state.plan.id: state.entry() for state in states}
    return entries
