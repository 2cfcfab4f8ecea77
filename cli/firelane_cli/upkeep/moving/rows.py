"""Copying every table that the schema has, a bounded batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sqlalchemy import Connection, Table, func, inspect, select, text

from firelane_platform.database.bulk import inserts
from firelane_store.schema import metadata
from firelane_store.schema.organization import links

Row = dict[str, Any]

_BATCH_ROWS = 5000
_BATCH_BYTES = 4 * 2**20


def occupied(target: Connection) -> list[str]:
    """The tables that have rows. A setup link is no data: `firelane migrate` alone leaves one."""
    present = set(inspect(target).get_table_names()) - {links.name}
    return [
        table.name
        for table in metadata.sorted_tables
        if table.name in present and target.scalar(select(1).select_from(table).limit(1))
    ]


def seize(target: Connection) -> None:
    """Keep every service out until this transaction ends."""
    # The usual five seconds could pass while a slow disk is read.
    target.execute(text("SET LOCAL idle_in_transaction_session_timeout = '5min'"))
    target.execute(text(f"LOCK TABLE {_all_tables(target)}"))


def copy(source: Connection, target: Connection, show: Callable[[str], None]) -> int:
    """Returns the number of rows."""
    target.execute(links.delete())
    tables = metadata.sorted_tables
    total = sum(source.execute(select(func.count()).select_from(table)).scalar_one() for table in tables)
    done = 0
    for table in tables:
        names = table.c.keys()
        found = (dict(zip(names, row, strict=True)) for row in source.execute(select(table)))
        for count in add(target, table, found):
            done += count
            show(f"Copying {table.name}: {done:,} of {total:,} rows")
    # Or the first queries would be planned for empty tables.
    target.execute(text(f"ANALYZE {_all_tables(target)}"))
    return done


def add(target: Connection, table: Table, rows: Iterable[Row]) -> Iterator[int]:
    """Yields the size of each batch once it is written."""
    insert = inserts(table)
    for batch in _batches(rows):
        insert(target, batch)
        yield len(batch)


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        for name, value in row.items():
            if isinstance(value, str | bytes):
                size += len(value)
                # SQLite's text can hold one, and Postgres's cannot.
                if isinstance(value, str) and "\0" in value:
                    row[name] = value.replace("\0", "\ufffd")
        batch.append(row)
        if len(batch) == _BATCH_ROWS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _all_tables(target: Connection) -> str:
    return ", ".join(map(target.dialect.identifier_preparer.format_table, metadata.sorted_tables))
