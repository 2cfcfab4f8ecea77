"""Firelane on its default settings. The one exception is that mail from loopback counts as relayed."""

import contextlib
import sqlite3
import time
import uuid
from pathlib import Path

from yarl import URL

from bench.load import Door
from firelane_store.sequence import seq_at
from tests.harness import Deployment
from tests.harness.client import ok
from tests.harness.deployment import COMMAND
from tests.mailbox_account import Account, Submission

# The first condition lets the query use the partial index that leaves out successes.
_UNFINISHED = "SELECT 1 FROM runs WHERE status <> 'succeeded' AND status IN ('queued', 'running') LIMIT 1"


class Firelane(contextlib.ExitStack):
    def __init__(self, rig, servers=None):
        super().__init__()
        self.rig, self._servers = rig, servers
        self.mark()

    def __enter__(self):
        folder = Path(self.enter_context(self.rig.folder()))
        env = {"FIRELANE_SMTP_TRUSTED_RELAYS": "127.0.0.1/32"}
        self.deployment = self.enter_context(Deployment(folder, self._servers, env=env, command=COMMAND))
        self.logs, self.smtp_port = self.deployment.logs, self.deployment.smtp_port
        self._store = self.enter_context(contextlib.closing(self._connect()))
        return self

    def equip(self):
        """Restart with outgoing mail and a model, and lift the limits on how often a person may ask."""
        self.deployment.stop()
        mail = {"FIRELANE_SMTP_URL": self.rig.mail_sink.url, "FIRELANE_MAIL_FROM": "firelane@example.com"}
        self.deployment.env |= mail | self.rig.model.env
        self.deployment.start()
        limits = {"run_now_per_minute": 100_000, "ai": {"daily_limit": 100_000}}
        ok(self.deployment.api.patch("/settings", json=limits))

    def mailbox(self):
        smtp = Submission(self.rig.dovecot, starttls=True)
        smtp.controller.start()
        self.callback(smtp.controller.stop)
        return Account(self.deployment, self.rig.dovecot, smtp, starttls=True)

    def tunings(self, job):
        return []

    def offer(self, job):
        automation = {"steps": [self.step(job.manner, number) for number in range(job.steps)]}
        if job.keyed:
            name = f"keyed-{uuid.uuid4().hex[:8]}"
            concurrency = {"overlap": "queue", "key": "{{webhook.customer}}", "limit": 1}
            self.deployment.apply({"workflows": {name: {"concurrency": concurrency, **automation}}})
            automation = {"workflow": name}
        return self.doors(automation, job.copies)

    def step(self, manner, label, body="{{webhook.body}}"):
        patience = {"timeout": "1h"} if manner == "held" else {}
        url = f"{self.rig.sink.url}/{manner}/{label}/{{{{run.id}}}}"
        return {"http": {"url": url, "body": body, **patience}}

    def add(self, automation, copies=1):
        names = [f"bench-{uuid.uuid4().hex[:12]}" for _ in range(copies)]
        self.deployment.apply({"automations": dict.fromkeys(names, automation)})
        return names

    def doors(self, automation, copies=1):
        return self.doors_of(self.add({"trigger": {"webhook": {}}, **automation}, copies))

    def doors_of(self, names):
        urls = {name: URL(self.deployment.webhook_urls[name]) for name in names}
        return [
            Door([url.port], url.path, self.deployment.webhook_secrets[name]) for name, url in urls.items()
        ]

    def mark(self):
        self._since = seq_at(time.time())

    def settled(self, requests):
        return not self._store.execute(_UNFINISHED).fetchall()

    def succeeded(self):
        return self.ids("status = 'succeeded'")

    def ids(self, where="TRUE"):
        return {id for (id,) in self.runs("id", where)}

    def count(self, where="TRUE"):
        return self.runs("count(*)", where)[0][0]

    def runs(self, columns, where="TRUE"):
        """Of the runs since the mark, read from the database itself."""
        return self._store.execute(
            f"SELECT {columns} FROM runs WHERE seq >= {self._since} AND {where}"
        ).fetchall()

    def services(self):
        return {name: [member.process.pid] for (name, _), member in self.deployment.members.items()}

    def processes(self):
        servers = vars(self._servers) if self._servers else {}
        return self.services() | {name: [server.pid] for name, server in servers.items()}


class Embedded(Firelane):
    def _connect(self):
        return sqlite3.connect(f"{(self.deployment.data / 'firelane.db').as_uri()}?mode=ro", uri=True)


class OnKafka(Firelane):
    def __init__(self, rig):
        super().__init__(rig, rig.servers())

    def _connect(self):
        import psycopg

        return psycopg.connect(self.deployment.env["FIRELANE_DATABASE_URL"], autocommit=True)
