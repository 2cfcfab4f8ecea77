"""Records with the names behind their links and people, as `firelane_contracts.fields.views` describes."""

from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import Connection, select

from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields.records import Record, page_of
from firelane_contracts.fields.views import View
from firelane_platform.database.sql import among
from firelane_store import resources
from firelane_store.records.reading import get_many
from firelane_store.records.shapes import StoredTable
from firelane_store.schema.organization import users


def views(
    connection: Connection,
    table: StoredTable,
    records: Sequence[Record],
    may_read: Callable[[StoredTable], bool],
    base_url: str = "",
    reach: int = 1,
) -> list[View]:
    """A view of each record, with the fields of those up to `reach` links away and the names of the next.

    A record in a table that fails `may_read` shows its id and no more.
    """
    behind: dict[str, dict[str, View]] = {}
    for name, field in table.definition.fields.items():
        if field.kind not in ("link", "people") or reach < 0:
            continue
        behind[name] = {}
        if not (ids := {id for record in records for id in record.fields[name]}):
            continue
        if field.link is None:
            behind[name] = _people(connection, ids)
        elif (other := resources.find(connection, Table, field.link)) and may_read(other):
            linked = list(get_many(connection, other, ids).values())
            behind[name] = {
                v["id"]: v for v in views(connection, other, linked, may_read, base_url, reach - 1)
            }

    def view(record: Record) -> View:
        own = {"id": record.id, "name": record.name, "url": base_url + page_of(table.name, record.id)}
        named = {
            name: [known.get(id) or {"id": id, "name": id} for id in record.fields[name]]
            for name, known in behind.items()
        }
        return own if reach < 0 else {**own, "fields": record.fields | named}

    return list(map(view, records))


def _people(connection: Connection, ids: Iterable[str]) -> dict[str, View]:
    query = select(*users.c["id", "name", "email"]).where(among(users.c.id, ids))
    return {row.id: row._asdict() for row in connection.execute(query)}
