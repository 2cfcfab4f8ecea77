"""Changing records. Each function takes many at once, and raises a Refusal before it has written anything.

All writers of records take one lock, as they do on SQLite anyway. So there is no order of locks to get wrong,
no increase is lost, no link outlives its target, and the log is in the order of commits.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, select
from sqlalchemy import delete as delete_from

from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields.editing import edited
from firelane_contracts.fields.records import (
    Author,
    BelowZero,
    Change,
    ChangeKind,
    Edit,
    Locked,
    NoRecord,
    Record,
    Values,
    id_of,
    seq_of,
)
from firelane_contracts.fields.values import display_name, quoted, recorded_name
from firelane_platform.database import sql
from firelane_platform.database.bulk import inserts, update_by
from firelane_store import record_events, resources
from firelane_store.records import log, references
from firelane_store.records.reading import get_many
from firelane_store.records.shapes import Shape, StoredTable, current, packed
from firelane_store.schema.definitions import definitions
from firelane_store.schema.records import record_refs, records
from firelane_store.steadiness import forget, once

_INSERT = inserts(records)
_UPDATE = update_by(records.c.seq, "version", "data", "updated_at")
_SET_LOCK = update_by(records.c.seq, "locked")

Pair = tuple[Record | None, Record | None]


def take_turn(connection: Connection) -> None:
    def wait() -> None:
        sql.lock(connection, "records", ["all"])
        # The writers before us may have stored records under a newer definition than we had read.
        forget(connection)

    once(connection, take_turn, wait)


def create(
    connection: Connection, table: StoredTable, rows: Sequence[Values], author: Author
) -> list[Record]:
    """Each row is from field names, as typed, to JSON values or rendered text."""
    table = _held(connection, table)
    blank = Shape(connection, table).blank()
    return insert(connection, table, [edited(table.definition, blank, Edit(row)) for row in rows], author)


def insert(
    connection: Connection, table: StoredTable, values: Sequence[dict[str, Any]], author: Author
) -> list[Record]:
    """As `create`, for a caller who has its turn, and has parsed the values for the table as it is."""
    shape = Shape(connection, table)
    references.resolve(connection, table, values)
    first, now = log.next_free(connection), time.time()
    whole = (shape.values(table.version, row) for row in values)
    made = [shape.record(seq, row, False, now) for seq, row in enumerate(whole, first)]
    _save(connection, table, [(None, record) for record in made], author, first)
    return made


def update(
    connection: Connection, table: StoredTable, edits: Mapping[str, Edit], author: Author
) -> list[Record]:
    """Returns each record as it then is. An edit that changes nothing is neither logged nor announced."""
    table = _held(connection, table)
    present, now = _existing(connection, table, edits), time.time()
    values = [_edited(table.definition, record, edits[record.id]) for record in present]
    references.resolve(connection, table, values)
    pairs = [(old, _with(table.definition, old, new, now)) for old, new in zip(present, values, strict=True)]
    changed = [(old, new) for old, new in pairs if new is not old]
    _must_be_unlocked(table.definition, (old for old, _ in changed))
    _save(connection, table, changed, author)
    return [new for _, new in pairs]


def delete(connection: Connection, table: StoredTable, ids: Iterable[str], author: Author) -> list[Record]:
    """Also takes them out of every link, each as a change of the linking record."""
    ids = list(ids)
    table = _held(connection, table)
    unlink(connection, table, ids, author)
    gone = _existing(connection, table, ids)
    _save(connection, table, [(record, None) for record in gone], author)
    return gone


def unlink(
    connection: Connection, table: StoredTable, ids: Sequence[str], author: Author, most: int | None = None
) -> bool:
    """Take records that are to go out of the links of `most` others. Returns whether there are more."""
    take_turn(connection)
    _must_be_unlocked(table.definition, _existing(connection, table, ids))
    linking = select(records.c.seq, records.c.table_id).join(
        record_refs, record_refs.c.record_seq == records.c.seq
    )
    linking = linking.where(sql.among(record_refs.c.target, ids), ~sql.among(records.c.seq, map(seq_of, ids)))
    if locked := connection.execute(linking.where(records.c.locked).limit(1)).first():
        home = connection.execute(select(definitions).where(definitions.c.id == locked.table_id)).one()
        which = f", {id_of(locked.seq)} in {home.name}," if home.project == table.project else ""
        raise Locked(f"A locked record{which} links to it. Unlock that one first")
    rows, by_table, gone = connection.execute(linking.limit(most)).all(), defaultdict(list), set(ids)
    for seq, table_id in rows:
        by_table[table_id].append(id_of(seq))
    for table_id, linkers in by_table.items():
        name = connection.scalar(select(definitions.c.name).where(definitions.c.id == table_id))
        live = resources.find(connection, Table, name) if name else None
        other = live or current(connection, table._replace(id=table_id))
        pairs = [(old, _without(old, gone)) for old in get_many(connection, other, linkers).values()]
        _save(connection, other, pairs, author if live else author._replace(quiet=True))
    return len(rows) == most


def set_lock(connection: Connection, table: StoredTable, id: str, locked: bool, author: Author) -> Record:
    table = _held(connection, table)
    [record] = _existing(connection, table, [id])
    if record.locked != locked:
        _SET_LOCK(connection, [{"key": seq_of(id), "locked": locked}])
        kind: log.Locking = "locked" if locked else "unlocked"
        entry = log.Entry(log.next_free(connection), time.time(), kind, record, record, (), author)
        log.append(connection, table, [entry])
    return record._replace(locked=locked)


def _held(connection: Connection, table: StoredTable) -> StoredTable:
    """The table as it is under the lock: its fields may have changed since the caller looked."""
    take_turn(connection)
    return current(connection, table)


def _existing(connection: Connection, table: StoredTable, ids: Iterable[str]) -> list[Record]:
    found = get_many(connection, table, ids)
    if missing := [id for id in ids if id not in found]:
        raise NoRecord(f"The table {table.name} has no record {quoted(missing[0])}")
    return list(found.values())


def _must_be_unlocked(table: Table, present: Iterable[Record]) -> None:
    for record in present:
        if record.locked:
            raise Locked(f"The record {_called(table, record)} is locked against changes")


def _edited(table: Table, record: Record, edit: Edit) -> dict[str, Any]:
    try:
        return edited(table, record.fields, edit)
    except BelowZero as error:
        raise BelowZero(f"{_called(table, record)}: {error}. Nothing was changed") from None


def _called(table: Table, record: Record) -> str:
    """A refusal may become the error of a run."""
    return quoted(recorded_name(table, record.id, record.name))


def _with(table: Table, record: Record, values: Values, now: float) -> Record:
    fields = {**record.fields, **values}
    if fields == record.fields:
        return record
    return record._replace(name=display_name(table, record.id, fields), fields=fields, updated_at=now)


def _without(record: Record, ids: set[str]) -> Record:
    def rest(values: Values) -> dict[str, Any]:
        lists = {name: value for name, value in values.items() if isinstance(value, list)}
        kept = {
            name: [i for i in items if isinstance(i, dict) or i not in ids] for name, items in lists.items()
        }
        return {**values, **kept}

    return record._replace(fields=rest(record.fields), aside=rest(record.aside), updated_at=time.time())


def _save(
    connection: Connection,
    table: StoredTable,
    pairs: Sequence[Pair],
    author: Author,
    first: int | None = None,
) -> None:
    """`pairs` are all of one kind."""
    if not pairs:
        return
    first, now, blank = first or log.next_free(connection), time.time(), Shape(connection, table).blank()
    kind: ChangeKind = "created" if pairs[0][0] is None else "deleted" if pairs[0][1] is None else "updated"
    changes = []
    for seq, (old, new) in enumerate(pairs, first):
        changed = log.differing(old.fields if old else blank, new.fields if new else blank)
        changes.append(Change(seq, now, kind, old, new, changed, author))
    _store(connection, table, kind, [change.record for change in changes])
    references.index(connection, changes)
    log.append(connection, table, changes)
    if not author.quiet:
        record_events.announce(connection, table, changes)


def _store(connection: Connection, table: StoredTable, kind: ChangeKind, some: list[Record]) -> None:
    if kind == "deleted":
        connection.execute(delete_from(records).where(sql.among(records.c.seq, (seq_of(r.id) for r in some))))
        return
    key, write = ("seq", _INSERT) if kind == "created" else ("key", _UPDATE)
    same = {"table_id": table.id, "version": table.version, "locked": False}
    write(
        connection, [{key: seq_of(r.id), "data": packed(r), "updated_at": r.updated_at, **same} for r in some]
    )
