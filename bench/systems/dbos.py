"""DBOS on Postgres: a workflow starts in the process that took its webhook, or goes through a queue."""

import time
from typing import NamedTuple

from bench.systems.peer import Peer


class Executors(NamedTuple):
    processes: int
    style: str


class Dbos(Peer):
    start = "direct"

    def __enter__(self):
        import psycopg

        self.env |= {"BENCH_DATABASE": self.rig.postgres.new_database(), "BENCH_START": self.start}
        self._store = self.enter_context(psycopg.connect(self.env["BENCH_DATABASE"], autocommit=True))
        return self

    def tunings(self, job):
        return [Executors(2, "threads"), Executors(2, "asyncio")]

    def tune(self, executors):
        self.end("executors")
        self.serve("executors", "dbos_app", executors.processes, BENCH_STYLE=executors.style)

    def mark(self):
        self._since = int(time.time() * 1000)

    def settled(self, requests):
        return not self._workflows("status IN ('PENDING', 'ENQUEUED') LIMIT 1")

    def succeeded(self):
        return self._workflows(f"status = 'SUCCESS' AND created_at >= {self._since}")

    def processes(self):
        return super().processes() | {"postgres": [self.rig.postgres.pid]}

    def _workflows(self, where):
        return {
            id
            for (id,) in self._store.execute(f"SELECT workflow_uuid FROM dbos.workflow_status WHERE {where}")
        }


class DbosQueue(Dbos):
    start = "queue"
