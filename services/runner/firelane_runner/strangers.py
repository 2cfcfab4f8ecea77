"""Closing an open email trigger also stops the strangers' mail that it has accepted and not yet started."""

from firelane_contracts.admission import Verdict
from firelane_contracts.events import Fire
from firelane_platform.outage import persist
from firelane_runner.tools import Tools

_CLOSED = Verdict(
    "refused", "sender_refused", "The sender is not on the allowlist, and the trigger is no longer open."
)


async def shut_out(tools: Tools, fire: Fire) -> Verdict | None:
    """For a fire with `open_sender`."""
    if not tools.catalog.is_open(fire.definition):
        # It may have been opened a moment ago.
        await persist(tools.parts.definitions.catch_up)
    return None if tools.catalog.is_open(fire.definition) else _CLOSED
