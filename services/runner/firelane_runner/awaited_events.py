"""Keeping the events that a run could be waiting for, and waking those that are."""

import json
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, null, select, update

from firelane_contracts import bodies, jsontext
from firelane_contracts.events import Raised, read_events
from firelane_contracts.tokens import MISSING, dig, prose
from firelane_contracts.wait_keys import wait_key
from firelane_platform.blobs import Blobs
from firelane_platform.bus import Record, Rejected
from firelane_platform.bus.decoding import decoded
from firelane_platform.database.bulk import Bulk
from firelane_platform.database.sql import among, lock, upsert
from firelane_store import outbox
from firelane_store.outbox import Store
from firelane_store.schema.definitions import awaited
from firelane_store.schema.runs import heard, runs

_AWAITED = select(awaited).where(among(awaited.c.event, "events"))
_KEEP = Bulk(lambda connection: upsert(connection, heard).on_conflict_do_nothing())
_WAKE = (
    update(runs)
    .where(among(runs.c.wait_key, "keys"), runs.c.wait_key.is_not(None))
    .values(wait_key=null(), wake_at=bindparam("now"))
    .returning(runs.c.queue)
)
_SINCE = select(heard.c.wait_key, heard.c.at).where(
    among(heard.c.wait_key, "keys"), heard.c.at > bindparam("since")
)


class Heard(NamedTuple):
    event_id: str
    body: bytes


class AwaitedEvents:
    def __init__(self, store: Store, blobs: Blobs) -> None:
        self._store = store
        self._blobs = blobs

    async def handle(self, records: list[Record]) -> list[Rejected]:
        # The scheduler reads this topic too, and dead-letters what cannot be read.
        events = [event for _, event in decoded(records, read_events)[0]]
        wanted = await self._store.read(_paths_by_event, {event.name for event in events})
        rows = [
            row
            for event in events
            if event.name in wanted
            for row in await self._rows(event, wanted[event.name])
        ]
        if rows:
            await self._store.write(_keep, rows)
        return []

    async def _rows(self, event: Raised, path_sets: list[list[str]]) -> list[dict[str, Any]]:
        data = dig(jsontext.loads(await bodies.unpack(event.body, self._blobs)), ["data"])
        shared = {
            "event_id": event.id,
            "at": event.at,
            "project": event.project,
            "shared": event.shared,
            "blob": event.body.blob,
        }
        rows = []
        for paths in path_sets:
            values = {path: dig(data, path.split(".")) for path in paths}
            if not any(value is MISSING for value in values.values()):
                key = wait_key(event.name, {path: prose(value) for path, value in values.items()})
                rows.append({**shared, "wait_key": key, "body": event.body.model_dump_json().encode()})
        return rows


def _paths_by_event(connection: Connection, names: set[str]) -> dict[str, list[list[str]]]:
    found = defaultdict(list)
    for name, paths in connection.execute(_AWAITED, {"events": names}):
        found[name].append(json.loads(paths))
    return found


def _keep(connection: Connection, rows: list[dict[str, Any]]) -> None:
    keys, now = {row["wait_key"] for row in rows}, time.time()
    lock_keys(connection, keys)
    _KEEP(connection, rows)
    for queue in set(connection.scalars(_WAKE, {"keys": keys, "now": now})):
        outbox.due(connection, queue, now)


def lock_keys(connection: Connection, keys: Collection[str]) -> None:
    """Hearing an event and parking for it take turns, or each could miss the other."""
    lock(connection, "waits", keys)


def times(connection: Connection, keys: Collection[str], since: float) -> dict[str, list[float]]:
    """When events with each key were accepted, after `since`."""
    found = defaultdict(list)
    for key, at in connection.execute(_SINCE, {"keys": keys, "since": since}):
        found[key].append(at)
    return found


def first(
    connection: Connection, key: str, since: float, until: float, project: str, used: Collection[str]
) -> tuple[Heard | None, int]:
    """The first event that the run may have, or else how many it may not."""
    columns = select(heard.c.event_id, heard.c.at, heard.c.project, heard.c.shared)
    rows: Sequence[Any] = connection.execute(
        columns.where(heard.c.wait_key == key, heard.c.at > since).order_by(heard.c.at)
    ).all()
    for row in rows:
        if row.at <= until and (row.shared or row.project == project) and row.event_id not in used:
            this = (heard.c.wait_key == key) & (heard.c.event_id == row.event_id)
            return Heard(row.event_id, connection.execute(select(heard.c.body).where(this)).scalar_one()), 0
    return None, len(rows)
