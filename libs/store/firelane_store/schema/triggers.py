"""What the triggers on tables remember."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, Table, Text

from firelane_store.schema.base import metadata, required, seq_key

# Changes with an automation's status, so that the very next write to a table sees who listens.
watching = Table(
    "watching",
    metadata,
    Column("table_name", Text, primary_key=True),
    Column("trigger", Text, primary_key=True),
    Column("automation_id", Text, primary_key=True),
    Index("watching_by_automation", "automation_id"),
)

# Slots of schedules with a table, until their records have been chosen and admitted.
sweeps = Table(
    "sweeps",
    metadata,
    seq_key(),
    required("definition_id", Text),
    required("fire", LargeBinary),
    Index("sweeps_by_definition", "definition_id", "seq"),
)

# The latest run that made up for rebuilds skipped at these lanes.
catch_ups = Table(
    "catch_ups",
    metadata,
    Column("lanes", Text, primary_key=True),
    required("run_seq", BigInteger),
    # How many came one after another, before that one, for tables that the automation writes itself.
    required("earlier", Integer),
    # The same, with that one.
    required("in_a_row", Integer),
)

# Has a row only while a table's last rebuild failed.
failing_tables = Table(
    "failing_tables",
    metadata,
    Column("table_id", Text, primary_key=True),
    required("since", Double),
    required("error", Text),
    # Null once the maintainers have been told.
    Column("tell_at", Double),
)
