"""What models have been asked, and which runs wait for an agent."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    counts = ("conversations", "calls", "input_tokens", "output_tokens", "unanswered_tokens")
    op.create_table(
        "ai_days",
        sa.Column("day", sa.Text(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in counts),
        sa.PrimaryKeyConstraint("day", name=op.f("ai_days_pk")),
    )
    op.create_table(
        "ai_holds",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("ai_holds_pk")),
    )
    op.create_table(
        "handovers",
        sa.Column("child_seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("parent_seq", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("child_seq", name=op.f("handovers_pk")),
    )
    op.create_index("handovers_by_parent", "handovers", ["parent_seq"])
