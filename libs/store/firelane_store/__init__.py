"""The schema, its migrations, and the transactions that several services make."""
