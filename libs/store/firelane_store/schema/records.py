"""The records of every table, and the log of their changes."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from firelane_store.schema.base import metadata, required, seq_key

records = Table(
    "records",
    metadata,
    # That of the change that made it. The record's id spells it.
    seq_key(),
    required("table_id", Text),
    # The version of the table that `data` was written under.
    required("version", Integer),
    required("data", LargeBinary),
    required("locked", Boolean),
    required("updated_at", Double),
    Index("records_by_table", "table_id", "seq"),
)

# The records that a record links to, and the blobs attached to it.
record_refs = Table(
    "record_refs",
    metadata,
    Column("target", Text, primary_key=True),
    Column("record_seq", BigInteger, primary_key=True, autoincrement=False),
    Index("record_refs_by_record", "record_seq"),
)

record_changes = Table(
    "record_changes",
    metadata,
    seq_key(),
    required("table_id", Text),
    required("record_seq", BigInteger),
    required("version", Integer),
    required("at", Double),
    # created, updated, deleted, locked or unlocked.
    required("kind", Text),
    required("author", Text),
    required("depth", Integer),
    Column("run", Text),
    required("quiet", Boolean),
    # The whole record, so that an entry can be read without those before it.
    required("data", LargeBinary),
    # For an update: what the changed fields held before.
    Column("former", LargeBinary),
    Index("record_changes_by_table", "table_id", "seq"),
    Index("record_changes_by_record", "record_seq", "seq"),
)

# Imports, and what outside tools have reported.
rebuilds = Table(
    "rebuilds",
    metadata,
    seq_key(),
    required("table_id", Text),
    required("id", Text),
    # running, finished or failed.
    required("status", Text),
    required("author", Text),
    required("updated_at", Double),
    required("detail", LargeBinary),
    UniqueConstraint("table_id", "id"),
    Index("rebuilds_by_table", "table_id", "seq"),
)
