"""Rebuilds of a table: imports, and what an outside tool reports."""

import time
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, insert, select, update

from firelane_contracts import ids, jsontext, topics
from firelane_contracts.definitions.tables import Table
from firelane_contracts.events import Told
from firelane_contracts.rebuilds import Rebuild
from firelane_store import outbox, record_events, resources
from firelane_store.records.shapes import StoredTable
from firelane_store.records.writing import take_turn
from firelane_store.schema.definitions import definitions
from firelane_store.schema.records import rebuilds
from firelane_store.sequence import next_seq

Status = Literal["running", "finished", "failed"]

SILENCE_SECONDS = 60
"""An import that has reported no progress for this long has lost its process."""
INTERRUPTED = "Firelane stopped before the import was complete."


def find(
    connection: Connection, table: StoredTable, where: ColumnElement[bool]
) -> Row[*tuple[Any, ...]] | None:
    return connection.execute(select(rebuilds).where(rebuilds.c.table_id == table.id, where)).first()


def begin(connection: Connection, table: StoredTable, id: str, author: str) -> None:
    row = {"seq": next_seq(), "table_id": table.id, "id": id, "author": author, "detail": b"{}"}
    connection.execute(insert(rebuilds).values(**row, status="running", updated_at=time.time()))


def advance(
    connection: Connection, table: StoredTable, id: str, detail: dict[str, Any], status: Status = "running"
) -> bool:
    """Returns false, having changed nothing, once the rebuild has ended."""
    running = update(rebuilds).where(
        rebuilds.c.table_id == table.id, rebuilds.c.id == id, rebuilds.c.status == "running"
    )
    values = running.values(status=status, detail=jsontext.dumps(detail), updated_at=time.time())
    return connection.execute(values).rowcount == 1


def end(connection: Connection, table: StoredTable, id: str, author: str, detail: dict[str, Any]) -> None:
    """It has failed if `detail` has an `error`."""
    take_turn(connection)
    error, now = detail.get("error"), time.time()
    if not advance(connection, table, id, detail, "failed" if error else "finished"):
        return
    record_events.rebuilt(connection, table, Rebuild(id, author, now, error, detail.get("rows")))
    if error and (done := {k: detail[k] for k in ("created", "updated", "deleted") if detail.get(k)}):
        counts = ", ".join(f"{count:,} {kind}" for kind, count in done.items())
        told = Told(
            id=ids.derived(table.id, "import", id),
            kind="table_failing",
            at=now,
            title=f"An import into {table.name} stopped halfway",
            detail=f"{error} By then it had reached line {detail['line']:,}: {counts}.",
            path=f"/tables/{table.name}",
            maintainers_of=table.project,
        )
        outbox.send(connection, topics.RUNS, told)


def end_abandoned(connection: Connection, now: float) -> None:
    silent = (rebuilds.c.status == "running") & (rebuilds.c.updated_at < now - SILENCE_SECONDS)
    query = select(rebuilds, definitions.c.name).join(definitions, definitions.c.id == rebuilds.c.table_id)
    for row in connection.execute(query.where(silent, definitions.c.trashed_at.is_(None))).all():
        if table := resources.find(connection, Table, row.name):
            end(connection, table, row.id, row.author, jsontext.loads(row.detail) | {"error": INTERRUPTED})
