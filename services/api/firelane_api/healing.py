"""Keeping the definitions topic equal to the database, after a lost topic or a restored backup."""

import logging
from collections.abc import Sequence

from sqlalchemy import Connection, select

from firelane_api.context import Context
from firelane_api.operations.defined import take_turn
from firelane_contracts import topics
from firelane_contracts.entries import Removed, key_of, read_entries
from firelane_platform.database.sql import among
from firelane_store import catalog
from firelane_store.schema.messages import entries, outbox

log = logging.getLogger(__name__)

_BATCH = 250
_DATABASES = key_of("database", "")

Suspect = tuple[str, int | None]
"""A key, and its revision in the database when it has one."""


async def heal(context: Context, database: str) -> None:
    """Publish again what the topic lacks, and remove from it what the database lacks. Raises Unavailable.

    Each database leaves its own key on the topic. Where another has left one too, this may be an empty or a
    wrong database, and removing what it lacks would turn every sender away; so then nothing is removed.
    """
    stored, in_flight = await context.store.read(_revisions)
    await context.parts.definitions.catch_up()
    seen = context.catalog.last_seen
    suspects: list[Suspect] = [
        (key, revision) for key, revision in stored.items() if seen.get(key) != revision
    ]
    strays = seen.keys() - stored.keys()
    if any(key.startswith(_DATABASES) and key != database for key in strays):
        log.warning(
            "Another database has also written to the definitions topic, so the %d entries that this one"
            " lacks stay in force. Check FIRELANE_DATABASE_URL and FIRELANE_KAFKA_PREFIX.",
            len(strays),
        )
    else:
        suspects += [(key, None) for key in strays]
    suspects = [suspect for suspect in suspects if suspect[0] not in in_flight]
    for start in range(0, len(suspects), _BATCH):
        if repaired := await context.change(_repair, suspects[start : start + _BATCH]):
            log.warning("Repaired %d entries of the definitions topic from the database", repaired)


def _revisions(connection: Connection) -> tuple[dict[str, int], set[str]]:
    stored = {
        key: revision for key, revision in connection.execute(select(entries.c.key, entries.c.revision))
    }
    return stored, set(connection.scalars(select(outbox.c.key).where(outbox.c.topic == topics.DEFINITIONS)))


def _repair(connection: Connection, suspects: Sequence[Suspect]) -> int:
    """A key that has been written since it was read was no fault."""
    take_turn(connection)
    query = select(entries).where(among(entries.c.key, [key for key, _ in suspects])).order_by(entries.c.key)
    rows = {row.key: row for row in connection.execute(query.with_for_update())}
    repairs = [
        read_entries(rows[key].value) if key in rows else Removed(key=key)
        for key, revision in suspects
        if revision == (rows[key].revision if key in rows else None)
    ]
    catalog.publish(connection, repairs)
    return len(repairs)
