"""Definitions, their versions, and the state of each automation."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from firelane_store.schema.base import metadata, partial_index, required

definitions = Table(
    "definitions",
    metadata,
    Column("id", Text, primary_key=True),
    required("kind", Text),
    # Null once it has left the trash, which frees the name. History still needs the row.
    Column("name", Text),
    required("project", Text, ForeignKey("projects.name")),
    required("owner", Text, ForeignKey("users.id")),
    required("version", Integer),
    required("created_at", Double),
    required("updated_at", Double),
    Column("trashed_at", Double),
    UniqueConstraint("kind", "name"),
)

versions = Table(
    "versions",
    metadata,
    Column("definition_id", Text, ForeignKey("definitions.id"), primary_key=True),
    Column("version", Integer, primary_key=True),
    # A Plan for an automation or a workflow; for a mailbox, what its author wrote.
    required("content", LargeBinary),
    required("author", Text),
    required("at", Double),
)

automations = Table(
    "automations",
    metadata,
    Column("id", Text, ForeignKey("definitions.id"), primary_key=True),
    required("status", Text),
    required("trigger", Text),
    Column("workflow_id", Text, ForeignKey("definitions.id")),
    required("held", Boolean),
    Column("listening_since", Double),
    Column("active_since", Double),
    Column("endpoint", LargeBinary),
    # The schedule's cursor lives with the status, so that one transaction changes both and leaves no ghost.
    Column("next_slot", Double),
    Column("due_at", Double),
    partial_index("automations_due", "due_at", where="due_at IS NOT NULL"),
    # Finds those to plan anew when a workflow changes.
    Index("automations_by_workflow", "workflow_id"),
)

tags = Table(
    "tags",
    metadata,
    Column("automation_id", Text, ForeignKey("definitions.id"), primary_key=True),
    Column("tag", Text, primary_key=True),
    Index("tags_by_tag", "tag"),
)

# The events, and the paths in their data, that any `wait_for_event` step has ever matched on.
awaited = Table(
    "awaited",
    metadata,
    Column("event", Text, primary_key=True),
    Column("paths", Text, primary_key=True),
)

# Where in a team's own topic a Kafka trigger began: JSON, from partition to offset.
topic_starts = Table(
    "topic_starts",
    metadata,
    Column("subscription", Text, primary_key=True),
    required("offsets", Text),
)
