"""Reading and changing the records of tables."""
