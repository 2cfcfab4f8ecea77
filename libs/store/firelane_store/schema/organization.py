"""People, projects, secrets, rules and the audit log."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, LargeBinary, Table, Text, false

from firelane_store.schema.base import metadata, required, seq_key

users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    # What history calls them: `admin` for the first, else their address. Never changed or freed.
    required("name", Text),
    Column("email", Text, unique=True),
    required("role", Text),
    required("created_at", Double),
    Column("password_hash", Text),
    # The issuer and the subject, since an address can pass to someone else.
    Column("oidc_identity", Text),
    Column("joined_at", Double),
    Column("disabled_at", Double),
    Column("may_investigate", Boolean, nullable=False, server_default=false()),
    # The private project that they were given.
    Column("home", Text),
    Index("users_by_name", "name", unique=True),
    Index("users_by_oidc_identity", "oidc_identity", unique=True),
)

api_tokens = Table(
    "api_tokens",
    metadata,
    Column("lookup", Text, primary_key=True),
    required("user_id", Text, ForeignKey("users.id")),
    required("name", Text),
    required("created_at", Double),
    Column("last_used_at", Double),
    Column("expires_at", Double),
    # The lookup of the token that made it, with which it is revoked.
    Column("made_with", Text),
)

sessions = Table(
    "sessions",
    metadata,
    Column("lookup", Text, primary_key=True),
    required("user_id", Text, ForeignKey("users.id")),
    required("expires_at", Double),
)

# One-time links that set a password.
links = Table(
    "links",
    metadata,
    Column("lookup", Text, primary_key=True),
    required("purpose", Text),
    # Null in a setup link, which may be made before the first admin is.
    Column("user_id", Text, ForeignKey("users.id")),
    required("expires_at", Double),
)

groups = Table("groups", metadata, Column("name", Text, primary_key=True), required("created_at", Double))

group_members = Table(
    "group_members",
    metadata,
    Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
    Column("group_name", Text, ForeignKey("groups.name"), primary_key=True),
)

projects = Table(
    "projects",
    metadata,
    Column("name", Text, primary_key=True),
    required("shared", Boolean),
    required("owner", Text, ForeignKey("users.id")),
    required("created_at", Double),
)

project_people = Table(
    "project_people",
    metadata,
    Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
    Column("project", Text, ForeignKey("projects.name"), primary_key=True),
    required("maintains", Boolean),
)

project_groups = Table(
    "project_groups",
    metadata,
    Column("group_name", Text, ForeignKey("groups.name"), primary_key=True),
    Column("project", Text, ForeignKey("projects.name"), primary_key=True),
    required("maintains", Boolean),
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
