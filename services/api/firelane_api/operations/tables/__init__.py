"""Tables and their records."""
