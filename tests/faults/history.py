"""Reading the deployment's database directly, past the proxy and the API, either of which may be down."""

import asyncio
import contextlib
import json
import sqlite3
import time

import asyncpg

from firelane_store.sequence import seq_at
from tests.faults.observations import Alert, Run

_RUNS = """SELECT runs.id, name, runs.status, error, slot, accepted_at, ended_at
FROM runs JOIN definitions ON definitions.id = definition_id WHERE name <> 'tally' AND runs.seq >= {}"""
_STEPS = "SELECT id, path, record FROM runs JOIN steps ON run_seq = seq AND NOT nested"
_OF_LIVE_RUNS = (
    " WHERE status <> 'succeeded' AND status IN ('queued', 'running', 'waiting', 'awaiting_approval')"
)
_INBOX = "SELECT seq, kind, automation, run_id, at FROM notifications WHERE kind <> 'approval_requested'"
_ASKED = "SELECT run_id FROM notifications WHERE kind = 'approval_requested'"
_AWAY = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, sqlite3.OperationalError)


class History:
    """While open, it notes which steps of live runs are committed, since a repeat would overwrite that."""

    def __init__(self, source, observed):
        self._source, self._observed = source, observed
        self._pool = None

    async def __aenter__(self):
        if isinstance(self._source, str):
            self._pool = await asyncpg.create_pool(self._source, min_size=0, max_size=2)
        self._watching = asyncio.create_task(self._watch())
        return self

    async def __aexit__(self, *_):
        self._watching.cancel()
        if self._pool:
            self._pool.terminate()

    async def runs(self, since=0, kind=None):
        query = _RUNS.format(seq_at(since)) + (f" AND name = '{kind}'" if kind else "")
        return [Run(*row) for row in await self._query(query)]

    async def inbox(self):
        return [Alert("inbox", *row) for row in await self._query(_INBOX)]

    async def asked_to_approve(self):
        return [run for (run,) in await self._query(_ASKED)]

    async def note_steps(self, which=""):
        finished = self._observed.finished_steps
        for run, path, data in await self._query(_STEPS + which):
            if (record := json.loads(data))["status"] == "succeeded":
                finished.setdefault((run, int(path)), record["started_at"] + record["duration"])

    async def _watch(self):
        while True:
            await asyncio.sleep(0.5)
            await self.note_steps(_OF_LIVE_RUNS)

    async def _query(self, statement):
        deadline = time.monotonic() + 120
        while True:
            try:
                if self._pool:
                    return await self._pool.fetch(statement)
                return await asyncio.to_thread(self._from_file, statement)
            except _AWAY:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.3)

    def _from_file(self, statement):
        # Not kept open, which would spare a restarted process the recovery of its log.
        with contextlib.closing(sqlite3.connect(f"file:{self._source}?mode=ro", uri=True)) as connection:
            return connection.execute(statement).fetchall()
