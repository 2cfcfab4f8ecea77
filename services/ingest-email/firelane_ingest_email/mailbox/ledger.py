"""Cursors and health, read from and written to the mailboxes topic."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

from firelane_contracts import ids, topics
from firelane_contracts.events import Notice
from firelane_contracts.mailboxes import Cursor, Health, MailboxState, MailboxStates
from firelane_platform.bus import Bus, Message
from firelane_platform.outage import persist


class Ledger:
    """For the automations of one folder, while its lease is held. Every method waits out a bus outage."""

    def __init__(self, bus: Bus, states: MailboxStates, automations: Sequence[str]) -> None:
        self._bus = bus
        self._states = {automation: states.of(automation) for automation in automations}

    def cursor(self, automation: str) -> Cursor | None:
        return self._states[automation].cursor

    async def publish(self, messages: Sequence[Message]) -> None:
        await persist(partial(self._bus.publish, messages))

    async def move(self, cursors: Mapping[str, Cursor]) -> None:
        await self._store({automation: {"cursor": cursor} for automation, cursor in cursors.items()})

    async def answered(self, mailbox: str) -> None:
        now, notices, changes = time.time(), [], {}
        for automation, state in self._states.items():
            if state.health is None or not state.health.healthy:
                changes[automation] = {"health": Health(healthy=True, since=now)}
            if state.health and state.health.announced:
                detail = f"The mailbox {mailbox!r} answers again."
                notices.append(_notice("mailbox_recovered", automation, state.health, detail))
        await self.publish(notices)
        await self._store(changes)

    async def failed(self, error: str, blip: float) -> None:
        """People are told once the outage has lasted `blip` seconds."""
        now, notices, changes = time.time(), [], {}
        for automation, state in self._states.items():
            before = state.health
            if before is None or before.healthy:
                before = Health(healthy=False, since=now)
            lasting = now - before.since >= blip
            health = before.model_copy(update={"error": error, "announced": before.announced or lasting})
            if health.announced and not before.announced:
                notices.append(_notice("mailbox_unhealthy", automation, health, error))
            changes[automation] = {"health": health}
        await self.publish(notices)
        await self._store(changes)

    async def _store(self, changes: Mapping[str, Mapping[str, object]]) -> None:
        states = (
            self._states[automation].model_copy(update=change) for automation, change in changes.items()
        )
        changed = {state.automation: state for state in states if state != self._states[state.automation]}
        await self.publish([_keyed(state) for state in changed.values()])
        self._states |= changed


def _keyed(state: MailboxState) -> Message:
    return Message(topics.MAILBOXES, state.encode(), state.automation)


def _notice(
    kind: Literal["mailbox_unhealthy", "mailbox_recovered"], automation: str, outage: Health, detail: str
) -> Message:
    id = ids.derived(automation, kind, outage.since)
    notice = Notice(id=id, kind=kind, definition=automation, at=time.time(), detail=detail)
    return Message(topics.RUNS, notice.encode(), automation)
