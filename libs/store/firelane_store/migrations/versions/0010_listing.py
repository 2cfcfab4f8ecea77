"""Keep Postgres on the index of each definition's runs."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    # Where a few automations have nearly all runs, a sample finds only those. The planner then expects to
    # meet any automation's latest run at once, and walks the whole history for each that has none.
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE runs ALTER COLUMN definition_id SET (n_distinct = 5000)")
