"""What records point at: other records, people and blobs."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, delete, func, or_, select

from firelane_contracts import jsontext
from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields.records import ID, BadValue, Change, Record, id_of, seq_of
from firelane_contracts.fields.values import quoted
from firelane_platform.database.bulk import inserts
from firelane_platform.database.sql import among
from firelane_store import resources
from firelane_store.records.shapes import StoredTable
from firelane_store.schema.organization import users
from firelane_store.schema.records import record_refs, records

_INSERT = inserts(record_refs)


def resolve(connection: Connection, table: StoredTable, rows: Sequence[dict[str, Any]]) -> None:
    """Check the links in `rows`, and turn the addresses of people into their ids. Raises BadValue."""
    for name, field in table.definition.fields.items():
        if field.kind not in ("link", "people"):
            continue
        if not (keys := {key for row in rows for key in row.get(name, ())}):
            continue
        known = _records(connection, field.link, keys) if field.link else _people(connection, keys)
        if missing := keys - known.keys():
            what = f"a record in {field.link}" if field.link else "the id or email address of anyone here"
            raise BadValue(f"{name}: {quoted(min(missing))} is not {what}")
        for row in rows:
            if name in row:
                row[name] = list(dict.fromkeys(known[key] for key in row[name]))


def index(connection: Connection, changes: Sequence[Change]) -> None:
    """Keep `record_refs` true to the changes."""
    stale, rows = [], []
    for change in changes:
        before, after = _targets(change.before), _targets(change.after)
        if before != after:
            seq = seq_of(change.record.id)
            stale += [seq] if before else []
            rows += [{"target": target, "record_seq": seq} for target in after]
    if stale:
        connection.execute(delete(record_refs).where(among(record_refs.c.record_seq, stale)))
    _INSERT(connection, rows)


def _targets(record: Record | None) -> set[str]:
    if record is None:
        return set()
    values = (*record.fields.values(), *record.aside.values()) if record.aside else record.fields.values()
    if not (items := [item for value in values if type(value) is list for item in value]):
        return set()
    return {i["id"] if isinstance(i, dict) else i for i in items if isinstance(i, dict) or ID.fullmatch(i)}


def _records(connection: Connection, name: str, ids: Iterable[str]) -> dict[str, str]:
    if (table := resources.find(connection, Table, name)) is None:
        return {}
    query = select(records.c.seq).where(
        records.c.table_id == table.id, among(records.c.seq, map(seq_of, ids))
    )
    return {id: id for id in map(id_of, connection.scalars(query))}


def _people(connection: Connection, keys: set[str]) -> dict[str, str]:
    wanted = [jsontext.printable(key.lower()) for key in keys]
    address = func.lower(users.c.email, type_=users.c.email.type)
    keys_of = (users.c.id, users.c.name, address)
    query = select(*keys_of).where(or_(*(among(column, wanted) for column in keys_of)))
    ids = {key: row.id for row in connection.execute(query) for key in row}
    return {key: ids[key.lower()] for key in keys if key.lower() in ids}
