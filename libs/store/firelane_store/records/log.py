"""The log of changes. An entry holds the whole record, less the fields that are kept out of history."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Select, bindparam, func, select

from firelane_contracts import jsontext
from firelane_contracts.fields.records import Author, Change, ChangeKind, Record, seq_of
from firelane_platform.database import T
from firelane_platform.database.bulk import inserts
from firelane_platform.database.sql import page_size
from firelane_store.records.shapes import Shape, StoredTable, unpacked
from firelane_store.schema.records import record_changes
from firelane_store.sequence import next_seq, seq_at
from firelane_store.steadiness import once, revise

KEPT_DAYS = 366
PAGE = 2000

Locking = Literal["locked", "unlocked"]

_INSERT = inserts(record_changes)
_COLUMNS = record_changes.c
_LAST = select(func.max(_COLUMNS.seq))
_ENTRIES = select(
    *_COLUMNS["seq", "at", "kind", "record_seq", "version", "data", "former"],
    *_COLUMNS["author", "depth", "run", "quiet"],
).where(_COLUMNS.table_id == bindparam("table"))
_CHANGES = (
    _ENTRIES.where(_COLUMNS.seq > bindparam("after"), _COLUMNS.kind != "locked", _COLUMNS.kind != "unlocked")
    .order_by(_COLUMNS.seq)
    .limit(page_size())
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
    return max(next_seq(), once(connection, next_free, lambda: connection.scalar(_LAST) or 0) + 1)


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
    revise(connection, next_free, entries[-1].seq)


def changes(
    connection: Connection, table: StoredTable, since: float, after: int = 0, limit: int = PAGE
) -> list[Change]:
    """A page of changes, oldest first, in the table's present shape. Go on `after` the last one's `seq`.

    A field that is kept out of history is empty on both sides, and never among `changed`.
    """
    return _read(connection, table, Change, _CHANGES, after=max(after, seq_at(since) - 1), most=limit)


def history(
    connection: Connection, table: StoredTable, id: str, before: int | None, limit: int
) -> list[Entry]:
    """One record's entries, newest first."""
    query = _ENTRIES.where(_COLUMNS.record_seq == seq_of(id)).order_by(_COLUMNS.seq.desc()).limit(limit)
    query = query if before is None else query.where(_COLUMNS.seq < before)
    return _read(connection, table, Entry, query)


def differing(before: dict[str, Any], after: dict[str, Any]) -> tuple[str, ...]:
    return tuple([name for name, value in after.items() if value != before[name]])


def _read(
    connection: Connection,
    table: StoredTable,
    entry: Callable[..., T],
    query: Select[*tuple[Any, ...]],
    **values: Any,
) -> list[T]:
    shape, author = Shape(connection, table), cache(Author)
    blank = shape.blank()
    hidden = {name: blank[name] for name, field in table.definition.fields.items() if not field.history}

    def record(seq: int, version: int, stored: dict[str, Any]) -> Record:
        fields = shape.values(version, stored)
        # A field may have been taken out of history since the entry was written.
        return shape.record(seq, fields | hidden if hidden else fields)

    rows, entries = connection.execute(query, {"table": table.id, **values}).all(), []
    wholes, formers = unpacked([row[5] for row in rows]), unpacked([row[6] or b"null" for row in rows])
    for row, data, former in zip(rows, wholes, formers, strict=True):
        seq, at, kind, record_seq, version, _, _, by, depth, run, quiet = row
        last = record(record_seq, version, data)
        first = None if former is None else record(record_seq, version, data | former)
        changed = differing(first.fields if first else blank, last.fields)
        before, after = (last, None) if kind == "deleted" else (first, last)
        entries.append(entry(seq, at, kind, before, after, changed, author(by, depth, run, quiet)))
    return entries
