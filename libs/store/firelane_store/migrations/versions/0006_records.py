"""Records and their changes."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_SEQ = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "records",
        sa.Column("seq", _SEQ, autoincrement=False, nullable=False),
        sa.Column("table_id", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.Column("locked", sa.Boolean(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("seq", name=op.f("records_pk")),
    )
    op.create_index("records_by_table", "records", ["table_id", "seq"])
    op.create_table(
        "record_refs",
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("record_seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("target", "record_seq", name=op.f("record_refs_pk")),
    )
    op.create_index("record_refs_by_record", "record_refs", ["record_seq"])
    op.create_table(
        "record_changes",
        sa.Column("seq", _SEQ, autoincrement=False, nullable=False),
        sa.Column("table_id", sa.Text(), nullable=False),
        sa.Column("record_seq", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("depth", sa.Integer(), nullable=False),
        sa.Column("run", sa.Text(), nullable=True),
        sa.Column("quiet", sa.Boolean(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.Column("former", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("seq", name=op.f("record_changes_pk")),
    )
    op.create_index("record_changes_by_table", "record_changes", ["table_id", "seq"])
    op.create_index("record_changes_by_record", "record_changes", ["record_seq", "seq"])
    op.create_table(
        "rebuilds",
        sa.Column("seq", _SEQ, autoincrement=False, nullable=False),
        sa.Column("table_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("detail", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("seq", name=op.f("rebuilds_pk")),
        sa.UniqueConstraint("table_id", "id", name=op.f("rebuilds_table_id_id_unique")),
    )
    op.create_index("rebuilds_by_table", "rebuilds", ["table_id", "seq"])
