"""The compacted mailboxes topic: how far each mailbox trigger has read, and whether its mailbox answers."""

import contextlib
from typing import Literal

from firelane_contracts.events import BadEvent, Event, Id, Instant, Part, Reader


class Cursor(Part):
    active_since: Instant
    """The activation that it belongs to."""
    numbering: Id
    """Derived from the server, account, folder and UIDVALIDITY, under which alone its UIDs mean anything."""
    found: int
    """The highest UID when this numbering was first seen. Only dates can tell which of those are new."""
    renumbered: bool = False
    """The activation has had another numbering before this one."""
    uid: int = 0
    """Every mail up to this one is old, has a durable fire, or is in `owed`."""
    owed: list[int] = []
    """Mail that the server would not hand over."""
    complete_at: Instant
    """When the folder was last known to hold nothing more to fire."""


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
        """Other records, such as the sealed OAuth tokens that share the topic, are passed over."""
        with contextlib.suppress(BadEvent):
            state = read_states(data)
            self._states[state.automation] = state

    def of(self, automation: str) -> MailboxState:
        return self._states.get(automation) or MailboxState(automation=automation)

    def health(self, automation: str) -> Health | None:
        """None until the first try to connect. While the automation is not active, the last that was seen."""
        return self.of(automation).health
