"""Telling a table's maintainers, once, that its rebuilds have been failing for half an hour."""

import asyncio
import time

from sqlalchemy import Connection, bindparam, null, select, update

from firelane_contracts import ids, topics
from firelane_contracts.events import Told
from firelane_contracts.moments import rfc3339
from firelane_platform.outage import persist
from firelane_platform.pacing import paced
from firelane_store import outbox
from firelane_store.outbox import Store
from firelane_store.schema.definitions import definitions
from firelane_store.schema.triggers import failing_tables

_LOOK_SECONDS = paced(2.0)
_DUE = (
    select(failing_tables, definitions.c.name, definitions.c.project)
    .join(definitions, definitions.c.id == failing_tables.c.table_id)
    .where(failing_tables.c.tell_at <= bindparam("now"), definitions.c.trashed_at.is_(None))
)


async def keep_watch(store: Store) -> None:
    while True:
        if await persist(lambda: store.read(lambda db: db.execute(_DUE, {"now": time.time()}).first())):
            await persist(lambda: store.write(_tell, time.time()))
        await asyncio.sleep(_LOOK_SECONDS)


def _tell(connection: Connection, now: float) -> None:
    for row in connection.execute(_DUE.with_for_update(of=failing_tables), {"now": now}).all():
        told = Told(
            id=ids.derived(row.table_id, "failing", row.since),
            kind="table_failing",
            at=now,
            title=f"The table {row.name} is not being rebuilt",
            detail=f"Its rebuilds have failed since {rfc3339(int(row.since))}. The latest error: {row.error}",
            path=f"/tables/{row.name}",
            maintainers_of=row.project,
        )
        outbox.send(connection, topics.RUNS, told)
        its = failing_tables.c.table_id == row.table_id
        connection.execute(update(failing_tables).where(its).values(tell_at=null()))
