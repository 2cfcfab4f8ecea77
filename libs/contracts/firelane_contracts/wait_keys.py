"""How an event finds the runs that wait for it: both sides derive the same key."""

from collections.abc import Mapping

from firelane_contracts import ids


def wait_key(event: str, values: Mapping[str, str]) -> str:
    """`values` are the matched paths in the event's data, each with its value as prose."""
    return ids.derived("await", event, sorted(values.items()))
