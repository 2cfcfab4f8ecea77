"""The log of changes. An entry holds the whole record, less the fields that are kept out of history."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Select, func, select

from firelane_contracts import jsontext
from firelane_contracts.fields.records import Author, Change, ChangeKind, Record, seq_of
from firelane_platform.database.bulk import inserts
from firelane_store.records.shapes import Shape, StoredTable, unpacked
from firelane_store.schema.records import record_changes
from firelane_store.sequence import next_seq, seq_at

KEPT_DAYS = 366
PAGE = 2000

Locking = Literal["locked", "unlocked"]

_INSERT = inserts(record_changes)
_COLUMNS = record_changes.c
_LAST = select(func.max(_COLUMNS.seq))
_ENTRIES = select(
    *_COLUMNS["seq", "at", "kind", "record_seq", "version", "data", "former"],
    *_COLUMNS["author", "depth", "run", "quiet"],
)


class Entry(NamedTuple):
    """A change, or the locking of a record."""

    seq: int
    at: float
    kind: ChangeKind | Locking
    before: Record | None
    after: Record | None
    changed: tuple[str, ...]
    author: Author


def next_free(connection: Connection) -> int:
    """The first of any number of keys. Under the writers' lock they rise, whatever the clocks say."""
    return max(next_seq(), (connection.scalar(_LAST) or 0) + 1)


def append(connection: Connection, table: StoredTable, entries: Sequence[Change | Entry]) -> None:
    logged = {name for name, field in table.definition.fields.items() if field.history}
    rows = []
    for seq, at, kind, before, after, changed, author in entries:
        record = after or before
        assert record is not None
        values = {
            name: value for name, value in record.fields.items() if value is not None and name in logged
        }
        row = {
            "seq": seq,
            "table_id": table.id,
            "record_seq": seq_of(record.id),
            "version": table.version,
            "at": at,
            "kind": kind,
            "author": author.name,
            "depth": author.depth,
            "quiet": author.quiet,
            "data": jsontext.dumps(values),
        }
        if before and after:
            row["former"] = jsontext.dumps({name: before.fields[name] for name in changed if name in logged})
        if author.run:
            row["run"] = author.run
        rows.append(row)
    _INSERT(connection, rows)


def changes(
    connection: Connection, table: StoredTable, since: float, after: int = 0, limit: int = PAGE
) -> list[Change]:
    """A page of changes, oldest first, in the table's present shape. Go on `after` the last one's `seq`.

    A field that is kept out of history is empty on both sides, and never among `changed`.
    """
    later = _COLUMNS.seq > max(after, seq_at(since) - 1)
    query = _ENTRIES.where(later, _COLUMNS.kind.not_in(("locked", "unlocked")))
    return list(map(Change._make, _read(connection, table, query.order_by(_COLUMNS.seq).limit(limit))))


def history(
    connection: Connection, table: StoredTable, id: str, before: int | None, limit: int
) -> list[Entry]:
    """One record's entries, newest first."""
    query = _ENTRIES.where(_COLUMNS.record_seq == seq_of(id)).order_by(_COLUMNS.seq.desc()).limit(limit)
    query = query if before is None else query.where(_COLUMNS.seq < before)
    return list(map(Entry._make, _read(connection, table, query)))


def differing(before: dict[str, Any], after: dict[str, Any]) -> tuple[str, ...]:
    return tuple([name for name, value in after.items() if value != before[name]])


def _read(
    connection: Connection, table: StoredTable, query: Select[*tuple[Any, ...]]
) -> list[tuple[Any, ...]]:
    shape = Shape(connection, table)
    blank = shape.blank()
    hidden = {name: blank[name] for name, field in table.definition.fields.items() if not field.history}

    def record(seq: int, version: int, stored: dict[str, Any]) -> Record:
        whole = shape.record(seq, version, stored)
        # A field may have been taken out of history since the entry was written.
        return shape.record(seq, table.version, whole.fields | hidden) if hidden else whole

    entries: list[tuple[Any, ...]] = []
    rows = connection.execute(query.where(_COLUMNS.table_id == table.id)).all()
    for seq, at, kind, record_seq, version, data, former, *author in rows:
        stored = unpacked(data)
        last = record(record_seq, version, stored)
        first = None if former is None else record(record_seq, version, stored | unpacked(former))
        changed = differing(first.fields if first else blank, last.fields)
        sides = (last, None) if kind == "deleted" else (first, last)
        entries.append((seq, at, kind, *sides, changed, Author(*author)))
    return entries
