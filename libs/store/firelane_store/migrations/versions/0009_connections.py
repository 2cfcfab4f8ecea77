"""The state of connections."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "refused_connections",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("credential", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["id"], ["definitions.id"], name=op.f("refused_connections_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("refused_connections_pk")),
    )
