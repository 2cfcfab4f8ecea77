"""Approvals, and the project and agent that an alert is about."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "approvals",
        sa.Column(
            "seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False
        ),
        sa.Column("run_seq", sa.BigInteger(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("step_id", sa.Text()),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("approvers", sa.Text(), nullable=False),
        sa.Column("asked_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("decider_id", sa.Text()),
        sa.Column("decider_name", sa.Text()),
        sa.Column("decider_email", sa.Text()),
        sa.Column("decided_at", sa.Double()),
        sa.Column("comment", sa.Text()),
        sa.PrimaryKeyConstraint("seq", name=op.f("approvals_pk")),
        sa.ForeignKeyConstraint(
            ["run_seq"], ["runs.seq"], name=op.f("approvals_run_seq_fk"), ondelete="CASCADE"
        ),
    )
    op.create_index("approvals_by_step", "approvals", ["run_seq", "step"], unique=True)
    op.create_table(
        "asked",
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("approval_seq", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("address", "approval_seq", name=op.f("asked_pk")),
        sa.ForeignKeyConstraint(
            ["approval_seq"], ["approvals.seq"], name=op.f("asked_approval_seq_fk"), ondelete="CASCADE"
        ),
    )
    op.create_index("asked_by_approval", "asked", ["approval_seq"])
    op.add_column("failure_queue", sa.Column("agent", sa.Text()))
    op.add_column("notifications", sa.Column("agent", sa.Text()))
    op.add_column("notifications", sa.Column("project", sa.Text()))
    op.drop_index("notifications_unread", "notifications")
    unread = sa.text("read_at IS NULL")
    op.create_index(
        "notifications_unread",
        "notifications",
        ["user_id", "at", "seq", "project", "kind"],
        sqlite_where=unread,
        postgresql_where=unread,
    )
