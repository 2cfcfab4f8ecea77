"""The compacted mailboxes topic: how far each mailbox trigger has read, and whether its mailbox answers."""

import contextlib
from typing import Literal

from firelane_contracts.events import BadEvent, Event, Id, Instant, Part, Reader


class Cursor(Part):
    source: Id
    """Derived from the server, account, folder and activation. Under any other the cursor is void."""
    uidvalidity: int
    uid: int
    """Every mail up to this one has a durable fire, or is old."""
    complete_at: Instant
    """When the folder was last known to hold nothing unread."""


class Health(Part):
    healthy: bool
    since: Instant
    error: str | None = None
    announced: bool = False
    """People have been told of this outage."""


class MailboxState(Event):
    """Keyed by `automation`. Each replaces the one before."""

    type: Literal["mailbox.state"] = "mailbox.state"
    automation: Id
    cursor: Cursor | None = None
    health: Health | None = None


read_states: Reader[MailboxState] = Reader(MailboxState)


class MailboxStates:
    """The topic folded into memory."""

    def __init__(self) -> None:
        self._states: dict[str, MailboxState] = {}

    def apply(self, data: bytes) -> None:
        """An unreadable record is passed over: at worst some mail is fetched again."""
        with contextlib.suppress(BadEvent):
            state = read_states(data)
            self._states[state.automation] = state

    def of(self, automation: str) -> MailboxState:
        return self._states.get(automation) or MailboxState(automation=automation)

    def health(self, automation: str) -> Health | None:
        """None until the first try to connect. While the automation is not active, the last that was seen."""
        return self.of(automation).health
