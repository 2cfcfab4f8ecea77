"""The tables that a caller can reach."""

from typing import Any

from sqlalchemy import Connection
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import NotFound
from firelane_api.operations.defined import WITH_CONTENT
from firelane_api.operations.paging import Page, Window
from firelane_contracts.definitions.tables import Table
from firelane_store import resources
from firelane_store.records import reading
from firelane_store.records.shapes import StoredTable
from firelane_store.schema.definitions import definitions


class ShownTable(TypedDict):
    name: str
    project: str
    description: str | None
    display: str | None
    """The field that names a record."""
    fields: dict[str, dict[str, Any]]
    """Each has `type` and `history`, and `choice` or `link` if it is one."""
    records: int
    may_edit: bool


def to_read(connection: Connection, caller: Caller, name: str) -> StoredTable:
    if (table := resources.find(connection, Table, name)) is None:
        raise NotFound("table", name)
    caller.must_read(table.project, "table", name)
    return table


def to_edit(connection: Connection, caller: Caller, name: str) -> StoredTable:
    table = to_read(connection, caller, name)
    caller.must_edit(table.project, "table", name)
    return table


async def listed(context: Context, caller: Caller, window: Window) -> Page[ShownTable]:
    def read(connection: Connection) -> Page[ShownTable]:
        live = (definitions.c.kind == "table") & definitions.c.trashed_at.is_(None)
        query = WITH_CONTENT.where(live, caller.readable(definitions.c.project))
        rows, cursor = window.by_name(connection, query, definitions.c.name)
        return {"items": [_shown(connection, caller, row.name) for row in rows], "next_cursor": cursor}

    return await context.store.read(read)


async def shown(context: Context, caller: Caller, name: str) -> ShownTable:
    return await context.store.read(_shown, caller, name)


def _shown(connection: Connection, caller: Caller, name: str) -> ShownTable:
    table = to_read(connection, caller, name)
    return {
        "name": name,
        "project": table.project,
        "description": table.definition.description,
        "display": table.definition.naming,
        "fields": {
            key: field.model_dump(exclude={"was", "renamed"}, exclude_none=True) | {"type": field.kind}
            for key, field in table.definition.fields.items()
        },
        "records": reading.count(connection, table.id),
        "may_edit": caller.may_edit(table.project),
    }
