"""One heartbeat keeps all of a runner's runs. When it stops, the others put them back in their queues."""

import asyncio
import logging
import random
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, delete, null, select

from firelane_contracts import ids
from firelane_platform.database.bulk import update_by
from firelane_platform.database.sql import DatabaseTime, among, upsert
from firelane_platform.outage import Unavailable, persist
from firelane_runner.workers import Workers
from firelane_store import outbox, queues
from firelane_store.outbox import Store
from firelane_store.schema.runs import NOT_SUCCEEDED, runners, runs

log = logging.getLogger(__name__)

_BEATS_PER_LEASE = 6
# Runs that keep losing their runner restart spread over this long, so that one which is the cause dies alone.
_SPREAD_SECONDS = 5

_RUNNING = select(runs.c.seq, runs.c.epoch, runs.c.definition_id, runs.c.recoveries).where(
    NOT_SUCCEEDED, runs.c.status == "running"
)
_ABANDONED = _RUNNING.where(runs.c.owner.not_in(select(runners.c.id))).with_for_update(
    skip_locked=True, of=runs
)
_REQUEUE = update_by(runs.c.seq, "status", "queue", "wake_at", "epoch", "recoveries", owner=null())

Held = set[tuple[int, int]]


class Lease:
    def __init__(self, store: Store, workers: Workers, seconds: float) -> None:
        self.owner = ids.fresh()
        self._store = store
        self._workers = workers
        self._seconds = seconds

    async def acquire(self) -> None:
        await persist(lambda: self._store.write(_beat, self.owner, self._seconds, False, set()))

    async def keep(self) -> None:
        unclaimed: Held = set()
        strays: Held = set()
        steady_since = renewed_at = time.monotonic()
        while True:
            await asyncio.sleep(self._seconds / _BEATS_PER_LEASE)
            if time.monotonic() - renewed_at > self._seconds / 2:
                steady_since = time.monotonic()
            # What kept us from the database may have kept the others too, so they get time to renew.
            judge = time.monotonic() - steady_since > self._seconds / 4
            try:
                began = time.monotonic()
                ours = await self._store.write(_beat, self.owner, self._seconds, judge, strays)
            except Unavailable as outage:
                log.warning("The lease could not be renewed: %s", outage)
                continue
            renewed_at = began
            # Ours in the database yet idle twice running: its commit succeeded but reported an error.
            idle = {run for run in ours if not self._workers.holds(*run)}
            strays, unclaimed = idle & unclaimed, idle

    async def release(self) -> None:
        await self._store.write(_release, self.owner)


def forget_runners(connection: Connection) -> None:
    """End every lease now. Only for a process that is sure to be alone with the database."""
    connection.execute(delete(runners))


def _beat(connection: Connection, owner: str, seconds: float, judge: bool, strays: Held) -> Held:
    if judge:
        # Only while our own lease is fresh: the database may have stalled for everyone within this beat.
        own = select(runners.c.expires_at).where(runners.c.id == owner).correlate(None).scalar_subquery()
        expired = (runners.c.expires_at < DatabaseTime()) & (own > DatabaseTime() + seconds / 2)
        connection.execute(delete(runners).where(expired))
    expiry = DatabaseTime() + seconds
    renew = upsert(connection, runners).values(id=owner, expires_at=expiry)
    connection.execute(renew.on_conflict_do_update(index_elements=["id"], set_={"expires_at": expiry}))
    ours = _RUNNING.where(runs.c.owner == owner)
    if strays:
        rows = connection.execute(ours.where(among(runs.c.seq, [seq for seq, _ in strays])).with_for_update())
        _requeue(connection, [row for row in rows if (row.seq, row.epoch) in strays], died=True)
    _requeue(connection, connection.execute(_ABANDONED).all(), died=True)
    return {(row.seq, row.epoch) for row in connection.execute(ours)}


def _release(connection: Connection, owner: str) -> None:
    _requeue(
        connection,
        connection.execute(_RUNNING.where(runs.c.owner == owner).with_for_update()).all(),
        died=False,
    )
    connection.execute(delete(runners).where(runners.c.id == owner))


def _requeue(connection: Connection, rows: Sequence[Any], died: bool) -> None:
    now, changes = time.time(), []
    for row in rows:
        queue = queues.under_way(row.definition_id)
        wake_at = now + (random.uniform(0, _SPREAD_SECONDS) if died and row.recoveries else 0)
        counts = {"epoch": row.epoch + 1, "recoveries": row.recoveries + died}
        changes.append({"key": row.seq, "status": "queued", "queue": queue, "wake_at": wake_at, **counts})
        outbox.due(connection, queue, wake_at)
    _REQUEUE(connection, changes)
    if changes and died:
        log.warning("Took over %d runs that no runner was executing", len(changes))
