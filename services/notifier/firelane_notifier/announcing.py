"""Deciding on alerts, and in the same transaction filing each for the inbox, the queue and the channels."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar, get_args

from sqlalchemy import Connection

from firelane_contracts.alerts import RECOVERIES, Channel
from firelane_contracts.catalog import Catalog
from firelane_notifier import pending
from firelane_notifier.alert import Alert
from firelane_notifier.memory import Memory
from firelane_notifier.people import People
from firelane_platform.database.bulk import Bulk, inserts
from firelane_platform.database.sql import upsert
from firelane_platform.settings import Settings
from firelane_store.outbox import Store
from firelane_store.schema.alerts import failure_queue, notifications
from firelane_store.sequence import next_seq

T = TypeVar("T")
Decide = Callable[[Connection, Memory, list[T], float], list[Alert]]

# On SQLite a transaction runs on the event loop, where acknowledgements wait for it.
_PER_TRANSACTION = 200
_NO_SERVER = "No email was sent: no mail server is configured. Set FIRELANE_SMTP_URL."
_NO_ADDRESS = "No email was sent: nobody it concerns has an address. Set `alerts.email` in the settings."
_UNHANDLED = {"status": "open", "handled_by": None, "handled_at": None}

_NOTIFY = inserts(notifications)
# A silence is announced anew if it is expected to end again after its first alert has been forgotten.
_ENQUEUE = Bulk(lambda connection: upsert(connection, failure_queue).on_conflict_do_nothing())


class Announcer:
    def __init__(
        self, settings: Settings, catalog: Catalog, store: Store, clock: Callable[[], float]
    ) -> None:
        self.clock = clock
        self.filed: dict[Channel, asyncio.Event] = {channel: asyncio.Event() for channel in get_args(Channel)}
        """Set when a channel has something new to deliver."""
        self._settings = settings
        self._catalog = catalog
        self._store = store

    async def announce(self, decide: Decide[T], heard: list[T], now: float | None = None) -> None:
        """Safe to repeat. Makes no query when nothing was heard. Raises Unavailable."""
        for start in range(0, len(heard), _PER_TRANSACTION):
            part = heard[start : start + _PER_TRANSACTION]
            for channel in await self._store.write(self._decide, decide, part, now or self.clock()):
                self.filed[channel].set()

    def _decide(self, connection: Connection, decide: Decide[T], heard: list[T], now: float) -> set[Channel]:
        memory = Memory(connection)
        decided: dict[str, Alert] = {}
        for alert in decide(connection, memory, heard, now):
            decided.setdefault(alert.id, alert)
        fresh = memory.fresh({id: alert.at for id, alert in decided.items()})
        return (
            self._file(connection, [one for one in decided.values() if one.id in fresh], now)
            if fresh
            else set()
        )

    def _file(self, connection: Connection, alerts: list[Alert], now: float) -> set[Channel]:
        people = People(connection)
        inbox, queue, outgoing = [], [], []
        for alert in alerts:
            channels, note = self._channels(alert, people)
            row = self._row(alert, note)
            for user in people.inboxes(alert):
                inbox.append({**row, "seq": next_seq(), "user_id": user, "read_at": None})
            if alert.incident and alert.channels and alert.kind not in RECOVERIES:
                queue.append({**row, **_UNHANDLED, "seq": next_seq(), "definition_id": alert.definition})
            outgoing += [(alert, channel) for channel in channels]
        _NOTIFY(connection, inbox)
        _ENQUEUE(connection, queue)
        pending.add(connection, outgoing, now)
        return {channel for _, channel in outgoing}

    def _channels(self, alert: Alert, people: People) -> tuple[list[Channel], str]:
        """Those that are to carry `alert`, and why mail is not among them if it should be."""
        rules = self._catalog.rules.alerts
        channels = [one for one in alert.channels if rules.sends(alert.kind, one)]
        has_address = (rules.email and not alert.personal) or people.addresses(alert)
        if "email" not in channels or (self._settings.smtp_url and has_address):
            return channels, ""
        channels.remove("email")
        if alert.personal:
            return channels, ""
        return channels, _NO_ADDRESS if self._settings.smtp_url else _NO_SERVER

    def _row(self, alert: Alert, note: str) -> dict[str, Any]:
        base = self._settings.public_url
        return {**vars(alert), "run_id": alert.run, "text": alert.text(base, note), "link": alert.link(base)}
