"""What people on call have asked for: replays, and the dead letters that they have dealt with."""

from sqlalchemy import Column, Double, Integer, LargeBinary, Table, Text

from firelane_store.schema.base import metadata, partial_index, required, seq_key

replays = Table(
    "replays",
    metadata,
    seq_key(),
    Column("id", Text, nullable=False, unique=True),
    required("request", LargeBinary),
    required("status", Text),
    # Its cursor and its counts.
    required("progress", LargeBinary),
    Column("error", Text),
    required("held_until", Double),
    # Rises with each claim, and so fences an API whose hold ran out.
    required("epoch", Integer),
    Column("ended_at", Double),
    partial_index("replays_open", "held_until", where="ended_at IS NULL"),
)

# A topic cannot drop one record, so a dead letter stays there and is marked here.
settled_letters = Table(
    "settled_letters",
    metadata,
    Column("id", Text, primary_key=True),
    required("status", Text),
    required("actor", Text),
    required("at", Double),
)
