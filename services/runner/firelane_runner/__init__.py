"""Admits fires, enforces concurrency and executes steps."""
