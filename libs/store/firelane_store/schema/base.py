"""Column conventions. Instants are Unix seconds; anything that a sender wrote is JSON in a binary column,
since one NUL in a text column would fail a whole batch on Postgres."""

from typing import Any

from sqlalchemy import BigInteger, Column, Index, Integer, MetaData, text

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "uq": "%(table_name)s_%(column_0_N_name)s_unique",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
    }
)

# Only INTEGER makes a key SQLite's own row id, which saves an index.
Seq = BigInteger().with_variant(Integer, "sqlite")


def seq_key() -> Column[int]:
    """A key from `sequence.next_seq`."""
    return Column("seq", Seq, primary_key=True, autoincrement=False)


def required(name: str, kind: Any, *details: Any) -> Column[Any]:
    return Column(name, kind, *details, nullable=False)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))
