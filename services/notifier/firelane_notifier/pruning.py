"""Forgetting, in batches small enough that nothing waits for them."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from sqlalchemy import ColumnElement, Connection, Table, delete, exists, select, update

from firelane_contracts.catalog import Catalog
from firelane_notifier.memory import DAY, HORIZON, Memory, set_marks
from firelane_platform.outage import persist
from firelane_store.outbox import Store
from firelane_store.schema.alerts import alerted, failure_queue, incidents, notifications, pending_alerts
from firelane_store.schema.definitions import definitions
from firelane_store.sequence import seq_at

log = logging.getLogger(__name__)

_REMEMBERED_DAYS = 35
_EVERY_SECONDS = 3600
_ROWS = 500


async def run(store: Store, catalog: Catalog, topic_days: int, clock: Callable[[], float]) -> None:
    while True:
        await persist(lambda: prune(store, clock(), catalog.rules.history_days, topic_days))
        await asyncio.sleep(_EVERY_SECONDS)


async def prune(store: Store, now: float, history_days: int, topic_days: int) -> None:
    horizon = await store.write(_advance_horizon, now - max(_REMEMBERED_DAYS, topic_days + 1) * DAY, now)
    # Runners' clocks differ, so a failure may be stamped a little after the success that ended its streak.
    forgotten, history = horizon - DAY, seq_at(now - history_days * DAY)
    remove = partial(_remove_all, store)
    await remove(alerted, alerted.c.at < forgotten)
    await remove(incidents, incidents.c.ended_at < forgotten)
    await remove(notifications, notifications.c.seq < history)
    lasting = exists().where(incidents.c.id == failure_queue.c.incident, incidents.c.ended_at.is_(None))
    await remove(failure_queue, (failure_queue.c.seq < history) & ~lasting)
    if given_up := await remove(pending_alerts, pending_alerts.c.seq < seq_at(forgotten)):
        log.error("Gave up on %d alerts that could not be delivered in %d days", given_up, _REMEMBERED_DAYS)


def _advance_horizon(connection: Connection, horizon: float, now: float) -> float:
    """Before anything is forgotten, so that no event is ever both unknown and admitted."""
    horizon = max(horizon, Memory(connection).horizon)
    set_marks(connection, {HORIZON: horizon})
    # No recovery will come for what has been deleted.
    present = exists().where(definitions.c.id == incidents.c.definition_id, definitions.c.name.is_not(None))
    connection.execute(update(incidents).where(incidents.c.ended_at.is_(None), ~present).values(ended_at=now))
    return horizon


async def _remove_all(store: Store, table: Table, old: ColumnElement[bool]) -> int:
    (key,) = table.primary_key
    some = delete(table).where(key.in_(select(key).where(old).limit(_ROWS).correlate(None)))
    total = 0
    while removed := await store.write(lambda connection: connection.execute(some).rowcount):
        total += removed
    return total
