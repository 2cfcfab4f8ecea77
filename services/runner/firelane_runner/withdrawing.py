"""Cancelling the runs that have not started and never will, so that they hold no place in a lane."""

import asyncio
import time

from sqlalchemy import Connection, select

from firelane_contracts.admission import Verdict
from firelane_contracts.entries import AnyEntry, AutomationEntry
from firelane_contracts.statuses import PAUSED
from firelane_platform.outage import persist
from firelane_runner.tools import Tools
from firelane_store import endings, queues
from firelane_store.schema.definitions import automations
from firelane_store.schema.runs import NOT_SUCCEEDED, runs

_BATCH = 200


class Withdrawals:
    def __init__(self, tools: Tools) -> None:
        self._store = tools.store
        self._wanted: set[str] = set()
        self._wake = asyncio.Event()
        tools.catalog.watch(self.consider)

    def consider(self, entry: AnyEntry | None) -> None:
        """A pause only holds runs back. Any other status that holds them has no resume to wait for."""
        if isinstance(entry, AutomationEntry) and entry.held and entry.status not in PAUSED:
            self._wanted.add(entry.id)
            self._wake.set()

    async def run(self) -> None:
        while await self._wake.wait():
            self._wake.clear()
            while self._wanted:
                await self._withdraw(self._wanted.pop())

    async def _withdraw(self, automation: str) -> None:
        while await persist(lambda: self._store.read(_unstarted, automation)):
            await persist(lambda: self._store.write(_cancel, automation))


def _unstarted(connection: Connection, automation: str) -> dict[int, Verdict]:
    state = select(automations.c.status).where(automations.c.id == automation, automations.c.held)
    status = connection.scalar(state)
    if status is None or status in PAUSED:
        return {}
    query = select(runs.c.seq).where(
        runs.c.definition_id == automation,
        NOT_SUCCEEDED,
        runs.c.status == "queued",
        runs.c.queue == queues.new_runs(automation),
    )
    if status == "trashed":
        # It may be restored, so only those go that would hold up a workflow's other automations.
        query = query.where(runs.c.target_id != automation)
    verdict = Verdict(
        "cancelled", "withdrawn", f"Its automation's status became {status} before it could start."
    )
    return dict.fromkeys(connection.scalars(query.order_by(runs.c.seq.desc()).limit(_BATCH)), verdict)


def _cancel(connection: Connection, automation: str) -> None:
    endings.stop(connection, _unstarted(connection, automation), time.time())
