"""Note which token a token was made with."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("api_tokens", sa.Column("made_with", sa.Text()))
