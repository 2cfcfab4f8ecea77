"""What the database owes the bus."""

from sqlalchemy import BigInteger, Column, LargeBinary, Table, Text

from firelane_store.schema.base import metadata, required, seq_key

outbox = Table(
    "outbox",
    metadata,
    seq_key(),
    required("topic", Text),
    Column("key", Text),
    required("value", LargeBinary),
)

# What the definitions topic should hold, so that it can be checked and rebuilt.
entries = Table(
    "entries",
    metadata,
    Column("key", Text, primary_key=True),
    required("revision", BigInteger),
    required("value", LargeBinary),
)
