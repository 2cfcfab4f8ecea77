"""The service on the embedded bus and on uvloop, in a thread, with a DNS server of its own."""

import asyncio
import contextlib
import itertools
import json
import threading

import pytest
import uvloop

from firelane_contracts import bodies, ids, topics
from firelane_contracts.catalog import Catalog
from firelane_contracts.entries import AutomationEntry, Endpoint, RulesEntry, key_of, read_entries
from firelane_contracts.events import read_fires
from firelane_contracts.rules import Rules
from firelane_ingest_email.service import EmailIngest
from firelane_platform.blobs import Blobs
from firelane_platform.bus import Message
from firelane_platform.bus.sqlite import SqliteBus
from firelane_platform.coordination.memory import MemoryCoordination
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_platform.outage import Unavailable
from firelane_platform.service import Parts, until
from firelane_platform.settings import Settings
from firelane_platform.vault import Vault
from firelane_testing.waiting import eventually
from tests.harness.mail_senders import publish_key, send_mail
from tests.servers import free_port
from tests.servers.nameserver import Nameserver


class Breakable(SqliteBus):
    broken = False

    async def publish(self, messages):
        if self.broken:
            raise Unavailable("The bus is away")
        await super().publish(messages)


class Rig:
    def __init__(self, folder, dns, following=True, **settings):
        self.port = free_port()
        self.dns = dns
        self.settings = Settings(mail_domain="In.Example", dns_server=dns.address, **settings)
        self._folder, self._following = folder, following
        self._revisions = itertools.count(1)
        self._thread = threading.Thread(target=lambda: uvloop.run(self._run()))
        self.service = None

    async def _run(self):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        database, catalog = SqliteDatabase(self._folder / "bus.db"), Catalog()
        self.bus, self.blobs = Breakable(database, self.settings), Blobs(str(self._folder / "blobs"))
        await self.bus.create_topics(topics.COMPACTED_BY_NAME)
        follower = self.bus.follow(
            topics.DEFINITIONS, lambda records: [catalog.apply(read_entries(each.value)) for each in records]
        )
        self.parts = Parts(
            self.settings, self.bus, follower, MemoryCoordination(), self.blobs, Vault("k" * 32)
        )
        self.service = EmailIngest(self.parts, catalog, "127.0.0.1", self.port)
        loops = [follower.run()] if self._following else []
        await asyncio.gather(self.service.run(self._stopping), until(self._stopping, *loops))
        await self.bus.close()
        await database.close()

    def __enter__(self):
        self._thread.start()
        eventually(self._started, interval=0.005)
        return self

    def _started(self):
        try:
            return self.service and self.call(self.service.check()) is None
        except Unavailable as outage:
            return not self._following and "definitions" in str(outage)

    def __exit__(self, *_):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def trigger(self, name="invoices", local=None, open=False, entry=None, **trigger):
        """Returns its address."""
        local, id = local or f"firelane-{name}7", ids.derived(name)
        fields = {"status": "active", "project": "default", "definition_version": 1, **(entry or {})}
        self._publish(
            AutomationEntry(
                key=key_of("automation", id),
                id=id,
                target_id=id,
                name=name,
                trigger={"email": {"allow": ["acme.example"], **trigger}},
                endpoint=Endpoint(lookup=ids.lookup(local), token="sealed", open=open),
                **fields,
            )
        )
        return f"{local}@in.example"

    def rules(self, **rules):
        self._publish(RulesEntry(rules=Rules(**rules)))

    def _publish(self, entry):
        entry.revision = next(self._revisions)
        self.call(self.bus.publish([Message(topics.DEFINITIONS, entry.encode(), entry.key)]))
        if self._following:
            self.call(self.parts.definitions.catch_up())

    def send(self, to, raw, **options):
        return send_mail(self.port, to, raw, **options)

    def records(self):
        async def read():
            return [record async for batch in self.bus.read(topics.FIRES) for record in batch]

        return self.call(read())

    def fires(self):
        return [read_fires(record.value) for record in self.records()]

    def email(self, fire=None):
        """The `email` tokens of a fire, by default the last."""
        return json.loads(self.call(bodies.unpack((fire or self.fires()[-1]).body, self.blobs)))

    def files(self, email):
        return [self.call(self.blobs.get(each["blob"])) for each in email["attachments"]]


@pytest.fixture
def dns():
    with Nameserver() as server:
        publish_key(server)
        yield server


@pytest.fixture
def start(tmp_path_factory, dns):
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Rig(tmp_path_factory.mktemp("mail"), dns, **settings))


@pytest.fixture
def rig(start):
    return start()


@pytest.fixture
def relayed(start):
    """Mail comes from a trusted relay, so the allowlist alone decides."""
    return start(smtp_trusted_relays="127.0.0.0/8")
