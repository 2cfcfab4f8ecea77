"""Forgetting what is old, in transactions so short that no acknowledgement waits for one."""

import asyncio
import time
from collections.abc import Callable

from sqlalchemy import ColumnElement, Connection, Table, delete, insert, select, tuple_, update

from firelane_contracts.admission import Verdict
from firelane_contracts.entries import Removed, key_of
from firelane_contracts.statuses import LIVE
from firelane_platform.database.sql import among
from firelane_platform.outage import persist
from firelane_runner.tools import Tools
from firelane_store import audit, catalog, endings
from firelane_store.records import log, rebuilding
from firelane_store.schema.definitions import automations, definitions, tags
from firelane_store.schema.records import rebuilds, record_changes, record_refs, records
from firelane_store.schema.runs import (
    NOT_SUCCEEDED,
    blob_refs,
    failing,
    fires,
    heard,
    paces,
    pruned_ids,
    runs,
    steps,
)
from firelane_store.sequence import seq_at

DAY = 86400
TRASH_DAYS = 30
ID_DAYS = 35
_BATCH = 200
_STEPS_BATCH = 2000
_EVERY_SECONDS = 3600


async def keep_pruning(tools: Tools) -> None:
    while True:
        await persist(lambda: prune(tools, time.time()))
        await asyncio.sleep(_EVERY_SECONDS)


async def prune(tools: Tools, now: float) -> None:
    store, topic_days = tools.store, tools.parts.settings.topic_retention_days
    history_edge = now - tools.catalog.rules.history_days * DAY
    # A topic drops whole segments, up to a week after their records expire.
    topic_edge = now - (topic_days + 8) * DAY
    id_edge = min(now - ID_DAYS * DAY, topic_edge)
    log_edge = seq_at(now - log.KEPT_DAYS * DAY)
    after: int | None = 0
    while after is not None:
        after = await store.write(_prune_runs, after, history_edge, id_edge)
    heard_edge = await store.read(_oldest_live_fire, topic_edge)
    jobs: list[Callable[[Connection], bool]] = [
        lambda connection: _drop(connection, pruned_ids, pruned_ids.c.seq < seq_at(id_edge)),
        lambda connection: _drop(connection, paces, paces.c.expires_at < topic_edge),
        lambda connection: _drop(connection, heard, heard.c.at < heard_edge),
        lambda connection: _empty_trash(connection, now),
        lambda connection: _drop(connection, record_changes, record_changes.c.seq < log_edge),
        lambda connection: _drop(connection, rebuilds, rebuilds.c.seq < log_edge),
        _drop_records_of_purged_tables,
    ]
    await store.write(rebuilding.end_abandoned, now)
    for job in jobs:
        while await store.write(job):
            pass
    async for names in tools.parts.blobs.older_than(topic_edge):
        await tools.parts.blobs.delete(await store.read(_unreferenced, names))


def _prune_runs(connection: Connection, after: int, history_edge: float, id_edge: float) -> int | None:
    """Returns where to go on from, or None at the end."""
    page = select(runs.c.seq, runs.c.id, runs.c.digest, runs.c.ended_at).order_by(runs.c.seq).limit(_BATCH)
    window = page.where(runs.c.seq > after, runs.c.seq < seq_at(history_edge))
    rows = connection.execute(window.with_for_update(skip_locked=True)).all()
    old = [row for row in rows if row.ended_at is not None and row.ended_at < history_edge]
    seqs = [row.seq for row in old]
    # One run can have a step for each of 100,000 items.
    if seqs and _drop(connection, steps, among(steps.c.run_seq, seqs), _STEPS_BATCH):
        return after
    if remembered := [
        {"seq": r.seq, "id": r.id, "digest": r.digest} for r in old if r.seq >= seq_at(id_edge)
    ]:
        connection.execute(insert(pruned_ids), remembered)
    for column in (fires.c.seq, blob_refs.c.run_seq, runs.c.seq) if seqs else ():
        connection.execute(delete(column.table).where(among(column, seqs)))
    return rows[-1].seq if rows else None


def _drop(connection: Connection, table: Table, old: ColumnElement[bool], most: int = _BATCH) -> bool:
    """Returns whether there may be more."""
    key = list(table.primary_key)
    batch = select(*key).where(old).limit(most)
    return connection.execute(delete(table).where(tuple_(*key).in_(batch))).rowcount == most


def _oldest_live_fire(connection: Connection, latest: float) -> float:
    """A live run may yet wait for any event since its fire."""
    live = select(runs.c.accepted_at).where(NOT_SUCCEEDED).order_by(runs.c.seq).limit(1)
    oldest = [connection.scalar(live.where(runs.c.status == status)) for status in LIVE]
    return min([latest, *(at - DAY for at in oldest if at is not None)])


def _empty_trash(connection: Connection, now: float) -> bool:
    """Returns whether there may be more."""
    expired = definitions.c.name.is_not(None) & (definitions.c.trashed_at < now - TRASH_DAYS * DAY)
    row = connection.execute(select(definitions).where(expired).limit(1).with_for_update()).first()
    if row is None:
        return False
    held = select(runs.c.seq).where(runs.c.definition_id == row.id, NOT_SUCCEEDED, runs.c.status == "queued")
    if seqs := connection.scalars(held.where(~runs.c.stopping).limit(_BATCH)).all():
        verdict = Verdict("cancelled", "trashed", "Its automation left the trash before it could run.")
        endings.stop(connection, dict.fromkeys(seqs, verdict), now)
        return True
    for column in (tags.c.automation_id, failing.c.definition_id, automations.c.id):
        connection.execute(delete(column.table).where(column == row.id))
    connection.execute(update(definitions).where(definitions.c.id == row.id).values(name=None))
    if row.kind == "automation":
        catalog.publish(connection, [Removed(key=key_of("automation", row.id))])
    audit.record(connection, audit.FIRELANE, now, [audit.Change("purge", row.kind, row.name)])
    return True


def _drop_records_of_purged_tables(connection: Connection) -> bool:
    """Returns whether there may be more."""
    purged = select(definitions.c.id).where(definitions.c.kind == "table", definitions.c.name.is_(None))
    if seqs := connection.scalars(
        select(records.c.seq).where(records.c.table_id.in_(purged)).limit(_BATCH)
    ).all():
        for column in (record_refs.c.record_seq, records.c.seq):
            connection.execute(delete(column.table).where(among(column, seqs)))
        return True
    return _drop(connection, record_changes, record_changes.c.table_id.in_(purged))


def _unreferenced(connection: Connection, names: list[str]) -> set[str]:
    columns = (blob_refs.c.name, heard.c.blob, record_refs.c.target)
    queries = (select(column).where(among(column, names), column.is_not(None)) for column in columns)
    return set(names) - {name for query in queries for name in connection.scalars(query)}
