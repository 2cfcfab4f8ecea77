"""A record as the API gives it."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.operations.forms import Time
from firelane_contracts.fields.records import Record, Values, seq_of
from firelane_contracts.moments import rfc3339
from firelane_store.records import viewing
from firelane_store.records.shapes import StoredTable
from firelane_store.sequence import seq_at


class ShownRecord(TypedDict):
    id: str
    name: str
    fields: dict[str, Any]
    names: dict[str, str]
    """For each id in a link or people field. In a table that the caller cannot read, it is the id again."""
    locked: bool
    created_at: Time
    updated_at: Time


def names(
    connection: Connection, caller: Caller, table: StoredTable, rows: Sequence[Values]
) -> dict[str, str]:
    known = viewing.behind(connection, table, rows, lambda other: caller.may_read(other.project), reach=0)
    return {id: view["name"] for views in known.values() for id, view in views.items()}


def shown(
    connection: Connection, caller: Caller, table: StoredTable, records: Sequence[Record]
) -> list[ShownRecord]:
    known, pointing = names(connection, caller, table, [one.fields for one in records]), _pointing(table)
    return [
        {
            "id": record.id,
            "name": record.name,
            "fields": record.fields,
            "names": {id: known[id] for name in pointing for id in record.fields[name]},
            "locked": record.locked,
            "created_at": rfc3339(min(seq_of(record.id) / seq_at(1), record.updated_at)),
            "updated_at": rfc3339(record.updated_at),
        }
        for record in records
    ]


def _pointing(table: StoredTable) -> list[str]:
    return [name for name, field in table.definition.fields.items() if field.kind in ("link", "people")]
