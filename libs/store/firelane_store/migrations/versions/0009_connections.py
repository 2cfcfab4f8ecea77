"""The state of connections."""

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    pass
