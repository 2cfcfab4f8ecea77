"""Authenticates a sender or follows a mailbox, and publishes a fire."""
