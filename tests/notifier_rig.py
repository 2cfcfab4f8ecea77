"""A notifier in the test's own process, on either database, with everything around it done by hand."""

import asyncio
import contextlib
import dataclasses
import time
import uuid

from sqlalchemy import Engine, event, insert, select, update

from firelane_api.bootstrap import bootstrap
from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations import applying, defined, inbox, secrets, settings
from firelane_cli.hosting.wiring import Assembly, embedded
from firelane_contracts import ids, topics
from firelane_contracts.events import Outcome, RunsEnded
from firelane_notifier.service import Notifier
from firelane_platform.bus import DEAD_LETTERS, Message, Record
from firelane_platform.database.postgres import PostgresDatabase
from firelane_platform.settings import Settings
from firelane_store import health, lifecycle, migrating
from firelane_store.schema.alerts import notifications, pending_alerts
from firelane_store.schema.organization import project_people, users
from firelane_store.schema.runs import runs
from firelane_store.sequence import seq_at

ADMIN = "admin@example.com"
DAY = 86_400


async def until(probe, expected):
    deadline = time.monotonic() + 20
    while (found := await probe()) != expected:
        assert time.monotonic() < deadline, f"still {found!r}"
        await asyncio.sleep(0.01)


class Tap:
    """A bus whose handlers the test can also call, as another partition's consumer would."""

    def __init__(self, bus):
        self._bus = bus
        self.handlers = {}

    def __getattr__(self, name):
        return getattr(self._bus, name)

    async def consume(self, topic, group, handle):
        self.handlers[topic] = handle
        await self._bus.consume(topic, group, handle)


class Rig:
    def __init__(self, folder, database_url, mail):
        self.mail = mail
        self._ahead = 0
        self._settings = Settings(
            secret_key=uuid.uuid4().hex,
            blob_url=str(folder / "blobs"),
            admin_email=ADMIN,
            # An agent can be saved only where there is a model. None is ever run here.
            ai_model="unused",
            ai_base_url="http://127.0.0.1:1/v1",
            smtp_url=mail and mail.url,
            egress_allow=["127.0.0.1"],
        )
        self._local = embedded(self._settings, folder / "firelane.db")
        self._database = PostgresDatabase(database_url, 4) if database_url else self._local.database
        self._bus = Tap(self._local.bus)
        assembly = Assembly(
            self._settings, dataclasses.replace(self._local, bus=self._bus, database=self._database)
        )
        self.store = assembly.store
        self._context = Context(assembly.parts, assembly.catalog, assembly.store)

    async def __aenter__(self):
        await self.store.write(migrating.migrate)
        await self._bus.create_topics(topics.COMPACTED_BY_NAME)
        await self.store.write(bootstrap, self._settings)
        self._admin = Caller(*(await self.execute(select(users.c.id, users.c.name, users.c.role)))[0])
        self._support = [
            asyncio.create_task(loop) for loop in (self._context.parts.definitions.run(), self.store.relay())
        ]
        await self._start()
        return self

    async def __aexit__(self, *_):
        await self.stop_background()
        await self.store.close()
        await self._local.close()
        if self._database is not self._local.database:
            await self._database.close()

    async def stop_background(self):
        await self._stop()
        for task in self._support:
            task.cancel()
        await asyncio.wait(self._support)

    def now(self):
        return time.time() + self._ahead

    async def advance(self, seconds):
        """By a restart, so that nothing is asleep with the time before in mind."""
        await self.settled()
        await self._stop()
        self._ahead += seconds
        await self._start()
        await self.settled()

    async def settled(self):
        """Once every pending alert is delivered, held back, or waiting after a failed attempt."""
        c = pending_alerts.c
        leased = (c.attempts > 0) & c.due_at.between(self.now() + 6, self.now() + 8.5)
        await until(lambda: self.execute(select(c.id).where((c.due_at <= self.now()) | leased)), [])

    async def execute(self, statement):
        def work(connection):
            result = connection.execute(statement)
            return result.all() if result.returns_rows else None

        return await self.store.write(work)

    @contextlib.contextmanager
    def counting(self):
        statements = []

        def count(connection, cursor, statement, *_):
            if "bus_" not in statement:
                statements.append(statement)

        event.listen(Engine, "before_cursor_execute", count)
        try:
            yield statements
        finally:
            event.remove(Engine, "before_cursor_execute", count)

    async def user(self, name, role, projects=("default",)):
        """Somebody who maintains `projects`."""
        row = {"id": ids.fresh(), "name": name, "role": role, "email": f"{name}@example.com", "created_at": 0}
        await self.execute(insert(users).values(**row, joined_at=0))
        for project in projects:
            await self.grant(row["id"], project)
        return Caller(row["id"], name, role, reads=frozenset(projects), edits=frozenset(projects))

    async def grant(self, user, project, maintains=True):
        await self.execute(insert(project_people).values(user_id=user, project=project, maintains=maintains))

    async def disable(self, user):
        await self.execute(update(users).where(users.c.id == user).values(disabled_at=self.now()))

    async def add(self, name=None, project="default", by=None, **automation):
        name = name or f"auto-{uuid.uuid4().hex[:10]}"
        automation = {"trigger": {"webhook": {}}, "steps": [{"log": "hello"}], **automation}
        file = {"project": project, "automations": {name: automation}}
        await self.apply(file, by)
        return name

    async def apply(self, file, by=None):
        await applying.apply(self._context, by or self._admin, file, applying.Options(True, False, False))

        async def unpublished():
            await self._context.refresh()
            known = {entry.name for entry in self._context.catalog.automations.values()}
            return file.get("automations", {}).keys() - known

        await until(unpublished, set())

    async def move(self, name, action):
        await self._context.change(
            lambda connection: lifecycle.move(
                connection, [defined.automation(connection, name)], action, "admin", self.now()
            )
        )

    async def route(self, **alerts):
        await settings.patch(self._context, self._admin, {"alerts": alerts})

    async def secret(self, value):
        name = f"secret-{uuid.uuid4().hex[:10]}"
        await secrets.put(self._context, self._admin, name, secrets.NewSecret(value=value))
        return name

    def id(self, name):
        return next(entry.id for entry in self._context.catalog.automations.values() if entry.name == name)

    async def end(self, name, history, tell=True, **failure):
        """Count runs as a runner does: `history` has an f for each failure and an s for each success."""
        facts = {"f": {"status": "failed", "error": "It broke", **failure}, "s": {"status": "succeeded"}}
        outcomes = [
            Outcome(run=ids.fresh(), definition=self.id(name), at=self.now(), **facts[one]) for one in history
        ]
        await self.store.write(health.count, outcomes, {}, self.now())
        if tell:
            await self.hear(outcomes)
        return outcomes

    async def fire(self, name, **facts):
        row = {"id": ids.fresh(), "status": "succeeded", "accepted_at": self.now(), **facts}
        row |= {
            "seq": seq_at(self.now()),
            "definition_id": facts.get("definition_id") or self.id(name),
            "trigger": "webhook",
            "stopping": False,
        }
        await self.execute(insert(runs).values(**row, version=1, size=0, epoch=0, recoveries=0, spent=0))

    def refusal(self, name, domain):
        facts = {"status": "refused", "reason": "sender_refused", "domain": domain}
        return Outcome(run=ids.fresh(), definition=self.id(name), at=self.now(), **facts)

    async def refuse(self, name, domain, tell=True):
        outcome = self.refusal(name, domain)
        facts = outcome.model_dump(include={"status", "reason", "domain"})
        await self.fire(name, id=outcome.run, accepted_at=outcome.at, **facts)
        if tell:
            await self.hear([outcome])

    async def hear(self, outcomes, *notices):
        events = (RunsEnded(outcomes=outcomes), *notices)
        records = [Record(topics.RUNS, 0, 0, self.now(), None, one.encode()) for one in events]
        assert not await self._bus.handlers[topics.RUNS](records)

    async def publish(self, *messages: Message):
        await self._bus.publish(messages)

        async def behind():
            return sum(lag.behind for lag in await self._bus.lag() if lag.group == "notifier")

        await until(behind, 0)
        await self.settled()

    async def kinds(self, name=None):
        return [row.kind for row in await self._inbox(name)]

    async def texts(self, name):
        return [row.text for row in await self._inbox(name)]

    async def readers(self):
        query = select(users.c.name).join(notifications, notifications.c.user_id == users.c.id)
        return sorted(name for (name,) in await self.execute(query))

    async def unread(self, caller):
        return await inbox.unread(self._context, caller)

    def mails(self, name):
        return [mail for _, mail in self.mail.received if name in mail["Subject"]]

    async def _inbox(self, name):
        rows = await self.execute(select(notifications).order_by(notifications.c.at, notifications.c.seq))
        return [row for row in rows if name in (None, row.automation)]

    async def _start(self):
        self._stopping, context = asyncio.Event(), self._context
        self._bus.handlers.clear()
        notifier = Notifier(context.parts, context.catalog, self.store, self.now)
        self._running = asyncio.create_task(notifier.run(self._stopping))

        async def topics_consumed():
            return set(self._bus.handlers)

        await until(topics_consumed, {topics.RUNS, DEAD_LETTERS})

    async def _stop(self):
        self._stopping.set()
        await self._running
