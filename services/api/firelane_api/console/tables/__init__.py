"""The pages of tables and their records."""
