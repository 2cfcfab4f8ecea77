"""People, projects, secrets, rules and the audit log."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, LargeBinary, Table, Text

from firelane_store.schema.base import metadata, required, seq_key

users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    required("name", Text),
    Column("email", Text, unique=True),
    required("role", Text),
    required("created_at", Double),
)

api_tokens = Table(
    "api_tokens",
    metadata,
    Column("lookup", Text, primary_key=True),
    required("user_id", Text, ForeignKey("users.id")),
    required("name", Text),
    required("created_at", Double),
)

projects = Table(
    "projects",
    metadata,
    Column("name", Text, primary_key=True),
    required("shared", Boolean),
    required("owner", Text, ForeignKey("users.id")),
    required("created_at", Double),
)

secrets = Table(
    "secrets",
    metadata,
    Column("name", Text, primary_key=True),
    required("project", Text, ForeignKey("projects.name")),
    required("owner", Text, ForeignKey("users.id")),
    required("value", Text),
    Column("old_value", Text),
    Column("old_value_until", Double),
    required("updated_at", Double),
)

# One row, with id 1.
rules = Table(
    "rules",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    required("value", LargeBinary),
)

audit = Table(
    "audit",
    metadata,
    seq_key(),
    required("at", Double),
    required("actor", Text),
    required("action", Text),
    required("kind", Text),
    required("name", Text),
    Column("detail", LargeBinary),
    # The change history of one thing.
    Index("audit_by_name", "name", "seq"),
)
