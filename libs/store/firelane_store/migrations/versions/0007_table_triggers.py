"""What table triggers remember."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "watching",
        sa.Column("table_name", sa.Text(), nullable=False),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("automation_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("table_name", "trigger", "automation_id", name=op.f("watching_pk")),
    )
    op.create_index("watching_by_automation", "watching", ["automation_id"])
    op.create_table(
        "sweeps",
        sa.Column(
            "seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False
        ),
        sa.Column("definition_id", sa.Text(), nullable=False),
        sa.Column("fire", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("seq", name=op.f("sweeps_pk")),
    )
    op.create_index("sweeps_by_definition", "sweeps", ["definition_id", "seq"])
    op.create_table(
        "catch_ups",
        sa.Column("lanes", sa.Text(), nullable=False),
        sa.Column("run_seq", sa.BigInteger(), nullable=False),
        sa.Column("earlier", sa.Integer(), nullable=False),
        sa.Column("in_a_row", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("lanes", name=op.f("catch_ups_pk")),
    )
    op.create_table(
        "failing_tables",
        sa.Column("table_id", sa.Text(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("tell_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("table_id", name=op.f("failing_tables_pk")),
    )
