"""Definitions, runs and the outbox."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column(
            "seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False
        ),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("detail", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("seq", name=op.f("audit_pk")),
    )
    op.create_index("audit_by_name", "audit", ["name", "seq"], unique=False)
    op.create_table(
        "awaited",
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("paths", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("event", "paths", name=op.f("awaited_pk")),
    )
    op.create_table(
        "blob_refs",
        sa.Column("run_seq", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("run_seq", "name", name=op.f("blob_refs_pk")),
    )
    op.create_index("blob_refs_by_name", "blob_refs", ["name"], unique=False)
    op.create_table(
        "entries",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("entries_pk")),
    )
    op.create_table(
        "failing",
        sa.Column("definition_id", sa.Text(), nullable=False),
        sa.Column("incident", sa.Text(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("streak", sa.Integer(), nullable=False),
        sa.Column("strikes", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("definition_id", name=op.f("failing_pk")),
    )
    op.create_table(
        "fires",
        sa.Column(
            "seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False
        ),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("seq", name=op.f("fires_pk")),
    )
    op.create_table(
        "heard",
        sa.Column("wait_key", sa.Text(), nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("shared", sa.Boolean(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("blob", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("wait_key", "event_id", name=op.f("heard_pk")),
    )
    op.create_index(
        "heard_by_blob",
        "heard",
        ["blob"],
        unique=False,
        sqlite_where=sa.text("blob IS NOT NULL"),
        postgresql_where=sa.text("blob IS NOT NULL"),
    )
    op.create_index("heard_by_key_and_time", "heard", ["wait_key", "at"], unique=False)
    op.create_index("heard_by_time", "heard", ["at"], unique=False)
    op.create_table(
        "outbox",
        sa.Column(
            "seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False
        ),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("seq", name=op.f("outbox_pk")),
    )
    op.create_table(
        "paces",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("paces_pk")),
    )
    op.create_index("paces_by_expiry", "paces", ["expires_at"], unique=False)
    op.create_table(
        "places",
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("ticket", sa.BigInteger(), nullable=False),
        sa.Column("run_seq", sa.BigInteger(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("capacity", sa.Integer(), nullable=False),
        sa.Column("replaceable", sa.Boolean(), nullable=False),
        sa.Column("slot", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("lane", "ticket", name=op.f("places_pk")),
        sqlite_with_rowid=False,
    )
    op.create_index("places_by_run", "places", ["run_seq"], unique=False)
    op.create_index(
        "places_slots",
        "places",
        ["lane", "slot"],
        unique=True,
        sqlite_where=sa.text("slot IS NOT NULL"),
        postgresql_where=sa.text("slot IS NOT NULL"),
    )
    op.create_table(
        "pruned_ids",
        sa.Column(
            "seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False
        ),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("seq", name=op.f("pruned_ids_pk")),
        sa.UniqueConstraint("id", name=op.f("pruned_ids_id_unique")),
    )
    op.create_table(
        "rules",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("rules_pk")),
    )
    op.create_table(
        "runners",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("runners_pk")),
    )
    op.create_table(
        "runs",
        sa.Column(
            "seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False
        ),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("definition_id", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("started_by", sa.Text(), nullable=True),
        sa.Column("slot", sa.Double(), nullable=True),
        sa.Column("rerun_of", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("blocked_by", sa.Text(), nullable=True),
        sa.Column("domain", sa.Text(), nullable=True),
        sa.Column("count", sa.Integer(), nullable=True),
        sa.Column("accepted_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("ended_at", sa.Double(), nullable=True),
        sa.Column("queue", sa.Text(), nullable=True),
        sa.Column("wake_at", sa.Double(), nullable=True),
        sa.Column("gate", sa.Text(), nullable=True),
        sa.Column("gates", sa.LargeBinary(), nullable=True),
        sa.Column("target_id", sa.Text(), nullable=True),
        sa.Column("wait_key", sa.Text(), nullable=True),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.Column("epoch", sa.Integer(), server_default="0", nullable=False),
        sa.Column("recoveries", sa.Integer(), server_default="0", nullable=False),
        sa.Column("stopping", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("spent", sa.Double(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("seq", name=op.f("runs_pk")),
        sa.UniqueConstraint("id", name=op.f("runs_id_unique")),
    )
    op.create_index(
        "runs_awaiting_event",
        "runs",
        ["wait_key"],
        unique=False,
        sqlite_where=sa.text("wait_key IS NOT NULL"),
        postgresql_where=sa.text("wait_key IS NOT NULL"),
    )
    op.create_index("runs_by_definition", "runs", ["definition_id", "seq"], unique=False)
    op.create_index(
        "runs_by_definition_status",
        "runs",
        ["definition_id", "status", "seq"],
        unique=False,
        sqlite_where=sa.text("status <> 'succeeded'"),
        postgresql_where=sa.text("status <> 'succeeded'"),
    )
    op.create_index(
        "runs_by_original",
        "runs",
        ["rerun_of"],
        unique=False,
        sqlite_where=sa.text("rerun_of IS NOT NULL"),
        postgresql_where=sa.text("rerun_of IS NOT NULL"),
    )
    op.create_index(
        "runs_by_status",
        "runs",
        ["status", "seq"],
        unique=False,
        sqlite_where=sa.text("status <> 'succeeded'"),
        postgresql_where=sa.text("status <> 'succeeded'"),
    )
    op.create_index(
        "runs_due",
        "runs",
        ["queue", "wake_at", "seq"],
        unique=False,
        sqlite_where=sa.text("wake_at IS NOT NULL"),
        postgresql_where=sa.text("wake_at IS NOT NULL"),
    )
    op.create_table(
        "steps",
        sa.Column("run_seq", sa.BigInteger(), nullable=False),
        sa.Column("nested", sa.Boolean(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_seq", "nested", "path", name=op.f("steps_pk")),
    )
    op.create_table(
        "topic_starts",
        sa.Column("subscription", sa.Text(), nullable=False),
        sa.Column("offsets", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("subscription", name=op.f("topic_starts_pk")),
    )
    op.create_table(
        "users",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("users_pk")),
        sa.UniqueConstraint("email", name=op.f("users_email_unique")),
    )
    op.create_table(
        "api_tokens",
        sa.Column("lookup", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("api_tokens_user_id_fk")),
        sa.PrimaryKeyConstraint("lookup", name=op.f("api_tokens_pk")),
    )
    op.create_table(
        "projects",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("shared", sa.Boolean(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], name=op.f("projects_owner_fk")),
        sa.PrimaryKeyConstraint("name", name=op.f("projects_pk")),
    )
    op.create_table(
        "definitions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("trashed_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], name=op.f("definitions_owner_fk")),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("definitions_project_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("definitions_pk")),
        sa.UniqueConstraint("kind", "name", name=op.f("definitions_kind_name_unique")),
    )
    op.create_table(
        "secrets",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("old_value", sa.Text(), nullable=True),
        sa.Column("old_value_until", sa.Double(), nullable=True),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["owner"], ["users.id"], name=op.f("secrets_owner_fk")),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("secrets_project_fk")),
        sa.PrimaryKeyConstraint("name", name=op.f("secrets_pk")),
    )
    op.create_table(
        "automations",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("workflow_id", sa.Text(), nullable=True),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("listening_since", sa.Double(), nullable=True),
        sa.Column("active_since", sa.Double(), nullable=True),
        sa.Column("endpoint", sa.LargeBinary(), nullable=True),
        sa.Column("next_slot", sa.Double(), nullable=True),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["id"], ["definitions.id"], name=op.f("automations_id_fk")),
        sa.ForeignKeyConstraint(["workflow_id"], ["definitions.id"], name=op.f("automations_workflow_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("automations_pk")),
    )
    op.create_index("automations_by_workflow", "automations", ["workflow_id"], unique=False)
    op.create_index(
        "automations_due",
        "automations",
        ["due_at"],
        unique=False,
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "tags",
        sa.Column("automation_id", sa.Text(), nullable=False),
        sa.Column("tag", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["automation_id"], ["definitions.id"], name=op.f("tags_automation_id_fk")),
        sa.PrimaryKeyConstraint("automation_id", "tag", name=op.f("tags_pk")),
    )
    op.create_index("tags_by_tag", "tags", ["tag"], unique=False)
    op.create_table(
        "versions",
        sa.Column("definition_id", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["definition_id"], ["definitions.id"], name=op.f("versions_definition_id_fk")
        ),
        sa.PrimaryKeyConstraint("definition_id", "version", name=op.f("versions_pk")),
    )
