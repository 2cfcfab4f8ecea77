"""Every table. A test holds the migrations to this."""

from firelane_store.schema import alerts, definitions, messages, organization, replays, runs
from firelane_store.schema.base import metadata

__all__ = ["alerts", "definitions", "messages", "metadata", "organization", "replays", "runs"]
