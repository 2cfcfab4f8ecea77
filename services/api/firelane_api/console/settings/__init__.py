"""The organization's settings, and a person's own account."""
