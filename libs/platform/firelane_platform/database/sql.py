"""The few constructs that SQLite and Postgres spell differently."""

import json
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import (
    ARRAY,
    Boolean,
    ColumnElement,
    Connection,
    Dialect,
    Double,
    Integer,
    ScalarSelect,
    Table,
    TypeDecorator,
    bindparam,
    literal,
    select,
    text,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import Text, TypeEngine

# Advisory locks share a table of a few thousand entries, so names are folded onto this many.
_LOCK_BUCKETS = 1024
_LOCK = text("SELECT pg_advisory_xact_lock(:space, bucket) FROM unnest(CAST(:buckets AS int[])) AS bucket")


class _Values(TypeDecorator[Sequence[Any]]):
    impl = Text
    cache_ok = True

    def __init__(self, item: TypeEngine[Any]) -> None:
        super().__init__()
        self.item = item

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return Text() if dialect.name == "sqlite" else dialect.type_descriptor(ARRAY(self.item))

    def process_bind_param(self, value: Sequence[Any] | None, dialect: Dialect) -> Any:
        values = list(value or ())
        return json.dumps(values) if dialect.name == "sqlite" else values


class _Among(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = True


@compiles(_Among)
def _among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({values}))"
    return f"{column} = ANY({values})"


def among(column: ColumnElement[Any], values: str | Iterable[Any]) -> ColumnElement[bool]:
    """`column IN values` as one parameter, so that one prepared statement serves every length.

    `values` is the values themselves or, as a string, the name of a parameter given at execution.
    """
    kind = _Values(column.type)
    if isinstance(values, str):
        return _Among(column, bindparam(values, type_=kind)).as_comparison(1, 2)
    return _Among(column, bindparam(None, list(values), type_=kind)).as_comparison(1, 2)


def page_size(rows: int | None = None) -> ScalarSelect[int]:
    """A LIMIT for walking an index a page at a time: `rows`, or else the parameter `most`.

    Until Postgres has analysed new rows it expects less than a page, and sorts all that are left for each
    page. Given a limit that it cannot see, it takes the plan that starts soonest.
    """
    size = bindparam("most", type_=Integer) if rows is None else literal(rows)
    return select(size).scalar_subquery()


class DatabaseTime(FunctionElement[float]):
    """Unix seconds on the database's clock, which all replicas agree on."""

    type = Double()
    inherit_cache = True


@compiles(DatabaseTime)
def _database_time(_: DatabaseTime, compiler: SQLCompiler, **options: Any) -> str:
    if compiler.dialect.name == "sqlite":
        return "((julianday('now') - 2440587.5) * 86400.0)"
    return "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"


def upsert(connection: Connection, table: Table) -> sqlite.Insert:
    """An insert with `on_conflict_do_nothing` and `on_conflict_do_update`."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)  # type: ignore[return-value]


def lock(connection: Connection, space: str, names: Iterable[str]) -> None:
    """Hold `names` against other transactions until this one ends. SQLite's one writer holds them all."""
    if connection.dialect.name == "sqlite":
        return
    if buckets := sorted({zlib.crc32(name.encode()) % _LOCK_BUCKETS for name in names}):
        connection.execute(_LOCK, {"space": zlib.crc32(space.encode()) >> 1, "buckets": buckets})
