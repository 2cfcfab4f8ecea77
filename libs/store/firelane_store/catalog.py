"""Publishing to the definitions topic."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, select

from firelane_contracts import topics
from firelane_contracts.entries import Entry
from firelane_platform.database.bulk import overwrite
from firelane_platform.database.sql import among
from firelane_store import outbox
from firelane_store.schema.messages import entries

_REVISIONS = (
    select(entries.c.key, entries.c.revision)
    .where(among(entries.c.key, "keys"))
    .order_by(entries.c.key)
    .with_for_update()
)
_SAVE = overwrite(entries)


def publish(connection: Connection, changed: Sequence[Entry]) -> None:
    """Give each entry its next revision and send it.

    Revisions follow the clock, so that one made from a restored backup still outranks what the topic holds.
    """
    if not changed:
        return
    last = {
        key: revision for key, revision in connection.execute(_REVISIONS, {"keys": [e.key for e in changed]})
    }
    rows = {}
    for entry in changed:
        entry.revision = max(last.get(entry.key, 0) + 1, time.time_ns() // 1000)
        outbox.send(connection, topics.DEFINITIONS, entry, entry.key)
        rows[entry.key] = {"key": entry.key, "revision": entry.revision, "value": entry.encode()}
    _SAVE(connection, list(rows.values()))
