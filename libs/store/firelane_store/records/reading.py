"""Records as they are now."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, bindparam, func, select

from firelane_contracts.fields.records import Record, seq_of
from firelane_platform.database.sql import among, page_size
from firelane_store.records.shapes import Shape, StoredTable, unpacked
from firelane_store.schema.records import records

PAGE = 1000

_OF_TABLE = select(*records.c["seq", "version", "data", "locked", "updated_at"]).where(
    records.c.table_id == bindparam("table")
)
_SOME = _OF_TABLE.where(among(records.c.seq, "seqs"))
_PAGED = _OF_TABLE.limit(page_size())
_LATER = _PAGED.where(records.c.seq > bindparam("after")).order_by(records.c.seq)
_EARLIER = _PAGED.where(records.c.seq < bindparam("after")).order_by(records.c.seq.desc())
_BEYOND_ALL = 2**63 - 1


class Page:
    """Records as bare values, for a reader who passes over most of them."""

    def __init__(self, shape: Shape, rows: Sequence[Row[*tuple[Any, ...]]]) -> None:
        self._shape = shape
        self.seqs, versions, data, self._locks, self._times = zip(*rows, strict=True) if rows else [()] * 5
        self.values = list(map(shape.values, versions, unpacked(data)))

    def record(self, number: int) -> Record:
        return self._shape.record(
            self.seqs[number], self.values[number], self._locks[number], self._times[number]
        )

    def records(self) -> list[Record]:
        return list(map(self._shape.record, self.seqs, self.values, self._locks, self._times))


def get_many(connection: Connection, table: StoredTable, ids: Iterable[str]) -> dict[str, Record]:
    """Those of `ids` that the table has, in the order asked for."""
    ids = list(ids)
    rows = _read(connection, table, _SOME, seqs=[seq_of(id) for id in ids]).records() if ids else []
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
    return skim(connection, table, None if after is None else seq_of(after), limit, backwards).records()


def skim(connection: Connection, table: StoredTable, after: int | None, limit: int, backwards: bool) -> Page:
    """As `scan`, from after a record's `seq`."""
    if after is None:
        after = _BEYOND_ALL if backwards else 0
    return _read(connection, table, _EARLIER if backwards else _LATER, after=after, most=limit)


def newest(connection: Connection, table: StoredTable) -> Record | None:
    return next(iter(scan(connection, table, limit=1, backwards=True)), None)


def count(connection: Connection, table_id: str) -> int:
    return connection.execute(select(func.count()).where(records.c.table_id == table_id)).scalar_one()


def _read(connection: Connection, table: StoredTable, query: Select[*tuple[Any, ...]], **values: Any) -> Page:
    return Page(Shape(connection, table), connection.execute(query, {"table": table.id, **values}).all())
