"""Alembic's entry point. Migrations run inside the transaction that `migrating.migrate` was given."""

from alembic import context

from firelane_store.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
