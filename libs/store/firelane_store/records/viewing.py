"""Records with the names behind their links and people, as `firelane_contracts.fields.views` describes."""

from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import Connection, select

from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields.records import Record, Values, page_of
from firelane_contracts.fields.views import View, Viewer
from firelane_platform.database.sql import among
from firelane_store import resources
from firelane_store.records.reading import get_many
from firelane_store.records.shapes import StoredTable
from firelane_store.schema.organization import users

MayRead = Callable[[StoredTable], bool]


def views(
    connection: Connection, table: StoredTable, records: Sequence[Record], may_read: MayRead, reach: int = 1
) -> list[View]:
    return list(map(viewer(connection, table, records, may_read, reach), records))


def viewer(
    connection: Connection, table: StoredTable, records: Sequence[Record], may_read: MayRead, reach: int
) -> Viewer:
    """Gives the view of any of `records`, also after the transaction.

    A view has the fields of the records up to `reach` links away, and the names of the next.
    """
    page = page_of(table.name, "")
    if reach < 0:
        return lambda record: {"id": record.id, "name": record.name, "url": page + record.id}
    known = behind(connection, table, [record.fields for record in records], may_read, reach)

    def view(record: Record) -> View:
        id, fields = record.id, record.fields
        if known:
            fields = fields | {name: [views[id] for id in fields[name]] for name, views in known.items()}
        return {"id": id, "name": record.name, "url": page + id, "fields": fields}

    return view


def behind(
    connection: Connection, table: StoredTable, rows: Sequence[Values], may_read: MayRead, reach: int
) -> dict[str, dict[str, View]]:
    """For each link or people field, a view of every id that `rows` have in it.

    What is gone, or in a table that fails `may_read`, shows its id and no more.
    """
    known: dict[str, dict[str, View]] = {}
    for name, field in table.definition.fields.items():
        if field.kind not in ("link", "people"):
            continue
        known[name] = {id: {"id": id, "name": id} for row in rows for id in row[name]}
        if not (ids := list(known[name])):
            continue
        if field.link is None:
            known[name] |= _people(connection, ids)
        elif (other := resources.find(connection, Table, field.link)) and may_read(other):
            linked = list(get_many(connection, other, ids).values())
            known[name] |= {one["id"]: one for one in views(connection, other, linked, may_read, reach - 1)}
    return known


def _people(connection: Connection, ids: Iterable[str]) -> dict[str, View]:
    query = select(*users.c["id", "name", "email"]).where(among(users.c.id, ids))
    return {row.id: row._asdict() for row in connection.execute(query)}
