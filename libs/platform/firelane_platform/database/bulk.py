"""Writing many rows at a cost that is the database's own.

SQLAlchemy's work on each row's parameters costs more than storing the row, so these compile a statement once
and hand the values straight to the driver. Values must be ones that the driver takes as they are. SQLite is
given rows. Postgres is given a list for each column, or it would start its executor anew for each row.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

from sqlalchemy import ARRAY, ClauseElement, Column, Connection, Table, any_, bindparam, func, select, update
from sqlalchemy.dialects import sqlite
from sqlalchemy.sql.compiler import SQLCompiler

from firelane_platform.database.sql import upsert

_LIST = "__list"

Rows = Sequence[Mapping[str, Any]]


class Bulk:
    """Runs a statement for each row or, if it is built `by_column` for Postgres, once for all of them."""

    def __init__(self, build: Callable[[Connection], ClauseElement], by_column: bool = False) -> None:
        self._build = build
        self._by_column = by_column
        self._compiled: dict[str, tuple[str, Callable[[Any], Any]]] = {}

    def __call__(self, connection: Connection, rows: Rows) -> None:
        if not rows:
            return
        statement, pick = self._compiled.get(connection.dialect.name) or self._compile(connection)
        if self._by_column and _takes_columns(connection):
            connection.exec_driver_sql(statement, [tuple(zip(*map(pick, rows), strict=True))])
        else:
            connection.exec_driver_sql(statement, list(map(pick, rows)))

    def _compile(self, connection: Connection) -> tuple[str, Callable[[Any], Any]]:
        compiled = self._build(connection).compile(dialect=connection.dialect)
        assert isinstance(compiled, SQLCompiler) and compiled.positiontup
        names = [name.removesuffix(_LIST) for name in compiled.positiontup]
        pick = itemgetter(*names) if len(names) > 1 else lambda row: (row[names[0]],)
        self._compiled[connection.dialect.name] = compiled.string, pick
        return compiled.string, pick


def inserts(table: Table) -> Callable[[Connection, Rows], None]:
    """A row may leave out columns that are null, each of which costs sqlite3 more to bind than a value."""

    @cache
    def of_columns(names: tuple[str, ...]) -> Bulk:
        present = [name for name in names if name in table.c]
        return Bulk(lambda connection: _insert(connection, table, present), by_column=True)

    def insert(connection: Connection, rows: Rows) -> None:
        alike = defaultdict(list)
        for row in rows:
            alike[tuple(row)].append(row)
        for names, some in alike.items():
            of_columns(names)(connection, some)

    return insert


def overwrite(table: Table) -> Bulk:
    """Inserts whole rows, replacing any with the same primary key. The rows' own keys must differ."""

    def build(connection: Connection) -> ClauseElement:
        statement: sqlite.Insert = _insert(connection, table, table.c.keys())
        rest = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
        return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=rest)

    return Bulk(build, by_column=True)


def update_by(key: Column[Any], *names: str, **fixed: Any) -> Bulk:
    """Sets the named columns from each row, and `fixed` to SQL, where `key` is the row's "key"."""
    table = key.table

    def build(connection: Connection) -> ClauseElement:
        if not _takes_columns(connection):
            values: dict[str, Any] = {name: bindparam(name) for name in names}
            return update(table).where(key == bindparam("key")).values(**values, **fixed)
        keys = _list("key", key)
        given = _unnested({"key": keys} | {name: _list(name, table.c[name]) for name in names})
        # The second condition holds the planner to the index, whatever it believes of the table's size.
        matching = update(table).where(key == given.c.key, key == any_(keys))
        return matching.values(**{name: given.c[name] for name in names}, **fixed)

    return Bulk(build, by_column=True)


def _takes_columns(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def _insert(connection: Connection, table: Table, names: list[str]) -> Any:
    statement = upsert(connection, table)
    if not _takes_columns(connection):
        return statement.values({name: bindparam(name) for name in names})
    return statement.from_select(
        names, select(_unnested({name: _list(name, table.c[name]) for name in names}))
    )


def _list(name: str, column: Column[Any]) -> Any:
    # The suffix: SQLAlchemy keeps the names of a statement's own columns for itself.
    return bindparam(name + _LIST, type_=ARRAY(column.type))


def _unnested(lists: dict[str, Any]) -> Any:
    return func.unnest(*lists.values()).table_valued(*lists).render_derived(name="given")
