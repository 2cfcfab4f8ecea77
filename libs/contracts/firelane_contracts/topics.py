"""The topics. On Kafka each name follows the configured prefix."""

FIRES = "fires"
"""Fire and RunsDue, for the runner."""
EVENTS = "events"
"""Raised, for the scheduler and for runs that wait for an event. Keyed by name, to keep their order."""
RUNS = "runs"
"""RunsEnded, Notice and Told, for the notifier."""
DEFINITIONS = "definitions"
"""The catalog's entries, for every service."""
MAILBOXES = "mailboxes"
"""Each watched folder's cursor and health."""

COMPACTED_BY_NAME = {FIRES: False, EVENTS: False, RUNS: False, DEFINITIONS: True, MAILBOXES: True}
