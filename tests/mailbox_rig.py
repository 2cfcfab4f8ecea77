"""Mailbox watchers in the test's own process, on a real bus and a real Dovecot."""

import asyncio
import contextlib
import itertools
import json
import threading
import time
import uuid
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from firelane_contracts import ids, topics
from firelane_contracts.catalog import Catalog
from firelane_contracts.entries import AutomationEntry, MailboxEntry, SecretEntry, key_of
from firelane_contracts.events import read_fires, read_runs
from firelane_contracts.mailboxes import MailboxStates
from firelane_ingest_email.mailbox.watching import Mailboxes
from firelane_ingest_email.reading import MailReader
from firelane_platform.blobs import Blobs
from firelane_platform.coordination.memory import MemoryCoordination
from firelane_platform.service import Parts, until
from firelane_platform.settings import Settings
from firelane_platform.vault import Vault
from tests import bus_probes
from tests.servers.dovecot import PASSWORD


def mail(subject, sender="ann@example.org", text="Hello", attachment=None, **headers):
    message = EmailMessage()
    fields = {"From": sender, "Subject": subject, "Message-ID": f"<{uuid.uuid4().hex}@example.org>"}
    for name, value in (fields | {name.replace("_", "-"): value for name, value in headers.items()}).items():
        message[name] = value
    message.set_content(text)
    if attachment:
        message.add_attachment(attachment, "application", "pdf", filename="invoice.pdf")
    return message.as_bytes()


class Rig:
    """One account, the mailbox `support` on it, and automations that the test adds."""

    def __init__(self, dovecot, bus, folder):
        self.dovecot = dovecot
        self.bus = bus
        self.catalog = Catalog()
        self.vault = Vault("k" * 32)
        self.blobs = Blobs(str(folder))
        self.coordination = MemoryCoordination()
        self.username = dovecot.new_account()
        self.id = ids.fresh()
        self._revisions = itertools.count(1)
        self.set_secret("password", PASSWORD)
        self.define()

    def set_secret(self, name, value):
        self._apply(SecretEntry, "secret", name, value=self.vault.seal(value))

    def define(self, **fields):
        server = {"host": "127.0.0.1", "port": self.dovecot.port, "ca": self.dovecot.ca}
        mailbox = {**server, "username": self.username, "secret": "password", **fields}
        self._apply(MailboxEntry, "mailbox", "support", id=self.id, mailbox=mailbox)

    def activate(self, id=None, status="active", since=None, **trigger):
        id = id or self.id
        fields = {"id": id, "target_id": id, "definition_version": 1, "status": status}
        trigger = {"mailbox": {"name": "support", **trigger}}
        self._apply(
            AutomationEntry, "automation", id, trigger=trigger, active_since=since or time.time(), **fields
        )

    def parts(self, allow=("127.0.0.1",), coordination=None):
        definitions = self.bus.follow(topics.DEFINITIONS, list)
        settings = Settings(egress_allow=list(allow))
        return Parts(
            settings, self.bus, definitions, coordination or self.coordination, self.blobs, self.vault
        )

    @contextlib.asynccontextmanager
    async def replica(self, reader=None, **options):
        parts, stopping, reader = self.parts(**options), asyncio.Event(), reader or MailReader(self.blobs)
        mailboxes = Mailboxes(parts, self.catalog, reader)
        task = asyncio.create_task(until(stopping, parts.definitions.run(), mailboxes.run(stopping)))
        try:
            yield
        finally:
            stopping.set()
            await asyncio.wait_for(task, 10)
            await reader.close()

    async def deliver(self, *mails, **options):
        await asyncio.to_thread(self.dovecot.deliver, self.username, *mails, **options)

    async def fires(self, id=None):
        """As published, repeats included."""
        fires = [read_fires(record.value) for record in await bus_probes.read_all(self.bus, topics.FIRES)]
        return [fire for fire in fires if fire.definition == (id or self.id)]

    async def subjects(self, id=None):
        """One for each run."""
        runs = {}
        for fire in await self.fires(id):
            runs.setdefault(fire.id, fire)
        return [json.loads(fire.body.text)["subject"] for fire in runs.values() if not fire.refusal]

    async def ran(self, last, id=None):
        """The subjects of all runs, once `last` is among them."""

        async def seen():
            return last in await self.subjects(id)

        await bus_probes.until(seen, 30)
        return await self.subjects(id)

    async def refusals(self):
        return list({fire.id: fire.refusal for fire in await self.fires() if fire.refusal}.values())

    async def notices(self):
        return [read_runs(record.value) for record in await bus_probes.read_all(self.bus, topics.RUNS)]

    async def state(self):
        states = MailboxStates()
        for record in await bus_probes.read_all(self.bus, topics.MAILBOXES):
            states.apply(record.value)
        return states.of(self.id)

    async def becomes(self, **wanted):
        """The health, once it has those values."""
        async with asyncio.timeout(30):
            while True:
                health = (await self.state()).health
                if health and all(getattr(health, name) == value for name, value in wanted.items()):
                    return health
                await asyncio.sleep(0.02)

    def _apply(self, entry, kind, name, **fields):
        key, revision = key_of(kind, name), next(self._revisions)
        self.catalog.apply(entry(key=key, revision=revision, name=name, project="default", **fields))


class TokenServer(ThreadingHTTPServer):
    """An OAuth token URL whose refresh tokens work once. Dovecot takes its password as an access token."""

    def __init__(self, dovecot):
        super().__init__(("127.0.0.1", 0), _Grant)
        self.socket = dovecot.server_tls().wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}/token"
        self.refresh_token = uuid.uuid4().hex
        self.access_tokens = []
        """Given out before the one that works."""
        self.expires_in = 3600
        self.granted = 0
        self.may_answer = threading.Event()
        self.may_answer.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, form):
        if (form["grant_type"], form["refresh_token"]) != ("refresh_token", self.refresh_token):
            return 400, {"error": "invalid_grant", "error_description": f"{form['refresh_token']} is void"}
        self.granted += 1
        self.refresh_token = uuid.uuid4().hex
        self.may_answer.wait(30)
        token = self.access_tokens.pop(0) if self.access_tokens else PASSWORD
        return 200, {
            "access_token": token,
            "refresh_token": self.refresh_token,
            "expires_in": self.expires_in,
        }


class _Grant(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        status, answer = self.server.answer(form)
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
