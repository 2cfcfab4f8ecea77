"""Verifies a request and publishes a fire."""
