"""Shorthand for the tests of what people on call use."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

from firelane_contracts.topics import COMPACTED_BY_NAME
from firelane_platform.bus.kafka import KafkaBus
from firelane_platform.bus.sqlite import SqliteBus
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_platform.settings import Settings
from tests.api_calls import get
from tests.harness import eventually
from tests.harness.client import ok


def call(target, **http):
    return {"http": {"url": target.url, "json": {"n": "{{webhook.n}}"}, **http}, "retry": {"attempts": 1}}


def said(firelane, *arguments, status=0, **options):
    done = firelane.cli(*arguments, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def answered(firelane, *arguments):
    done = firelane.cli(*arguments, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def replayed(firelane, **request):
    """The replay, once it has ended."""
    job = ok(firelane.api.post("/replays", json={"mode": "rerun", **request}))
    return job if job["dry_run"] else ended(firelane, job["id"])


def ended(firelane, id):
    return eventually(lambda: (job := get(firelane, f"/replays/{id}"))["status"] != "running" and job, 60)


def passed_over(replay):
    return {one["reason"]: one["count"] for one in replay["passed_over"]}


def caught_up(firelane):
    def lags():
        return [group["behind"] for topic in get(firelane, "/topics")["items"] for group in topic["groups"]]

    eventually(lambda: not firelane.sql("SELECT seq FROM outbox") and not any(lags()), 60)


def publish(firelane, *messages):
    """As another producer would. The log in SQLite has one writer, so `up` is stopped meanwhile."""

    async def to_kafka():
        names = ("kafka_bootstrap", "kafka_prefix")
        bus = KafkaBus(Settings(**{name: firelane.env[f"FIRELANE_{name.upper()}"] for name in names}))
        await bus.create_topics(COMPACTED_BY_NAME)
        await bus.publish(messages)
        await bus.close()

    async def to_sqlite():
        database = SqliteDatabase(firelane.data / "firelane.db")
        bus = SqliteBus(database, Settings())
        await bus.publish(messages)
        await bus.close()
        await database.close()

    if firelane.embedded:
        firelane.stop()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, to_sqlite() if firelane.embedded else to_kafka()).result()
    firelane.start()
