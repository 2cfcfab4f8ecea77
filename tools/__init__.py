"""Programs for working on Firelane. They are not installed with it."""
