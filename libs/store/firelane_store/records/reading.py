"""Records as they are now."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Select, bindparam, func, select

from firelane_contracts.fields.records import Record, seq_of
from firelane_platform.database.sql import among
from firelane_store.records.shapes import Shape, StoredTable, unpacked
from firelane_store.schema.records import records

PAGE = 1000

_OF_TABLE = select(*records.c["seq", "version", "data", "locked", "updated_at"]).where(
    records.c.table_id == bindparam("table")
)
_SOME = _OF_TABLE.where(among(records.c.seq, "seqs"))


def get_many(connection: Connection, table: StoredTable, ids: Iterable[str]) -> dict[str, Record]:
    """Those of `ids` that the table has, in the order asked for."""
    ids = list(ids)
    rows = _read(connection, table, _SOME, seqs=[seq_of(id) for id in ids]) if ids else []
    found = {record.id: record for record in rows}
    return {id: found[id] for id in ids if id in found}


def scan(
    connection: Connection,
    table: StoredTable,
    after: str | None = None,
    limit: int = PAGE,
    *,
    backwards: bool = False,
) -> list[Record]:
    """A page of records, oldest first, from after the id `after`. A short page is the last."""
    seq = records.c.seq
    query = _OF_TABLE.order_by(seq.desc() if backwards else seq).limit(limit)
    if after is not None:
        query = query.where(seq < seq_of(after) if backwards else seq > seq_of(after))
    return _read(connection, table, query)


def newest(connection: Connection, table: StoredTable) -> Record | None:
    return next(iter(scan(connection, table, limit=1, backwards=True)), None)


def count(connection: Connection, table_id: str) -> int:
    return connection.execute(select(func.count()).where(records.c.table_id == table_id)).scalar_one()


def _read(
    connection: Connection, table: StoredTable, query: Select[*tuple[Any, ...]], **values: Any
) -> list[Record]:
    shape = Shape(connection, table)
    rows = connection.execute(query, {"table": table.id, **values}).all()
    return [shape.record(seq, version, unpacked(data), locked, at) for seq, version, data, locked, at in rows]
