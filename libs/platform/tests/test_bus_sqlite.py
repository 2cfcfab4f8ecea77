import time

import pytest
from sqlalchemy import text

from firelane_platform.bus import Message
from firelane_platform.bus.sqlite import SqliteBus
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_platform.outage import Unavailable
from firelane_platform.settings import Settings
from tests.bus_probes import TOPICS, Collector, read_all, running, until, values

DAY = 86400


@pytest.fixture
async def database(tmp_path):
    database = SqliteDatabase(tmp_path / "bus.db")
    yield database
    await database.close()


@pytest.fixture
async def bus(database):
    bus = SqliteBus(database, Settings(topic_retention_days=14))
    await bus.create_topics(TOPICS)
    yield bus
    await bus.close()


async def test_pruning_keeps_what_is_recent_or_unconsumed_and_frees_no_offset(bus, database):
    await bus.publish([Message("fires", b"consumed")] * 1500)
    async with running(bus.consume("fires", "runner", got := Collector())):
        await until(lambda: len(got) == 1500)
    await bus.prune(time.time() + 13 * DAY)
    assert len(await read_all(bus, "fires")) == 1500
    await bus.publish([Message("fires", b"waiting")])
    await bus.prune(time.time() + 15 * DAY)
    assert values(await read_all(bus, "fires")) == [b"waiting"]
    async with running(bus.consume("fires", "runner", got)):
        await until(lambda: len(got) == 1501)
    await bus.prune(time.time() + 15 * DAY)
    reopened = SqliteBus(database, Settings())
    await reopened.publish([Message("fires", b"new")])
    assert [record.offset for record in await read_all(reopened, "fires")] == [1501]


async def test_compaction_keeps_the_last_of_each_key_however_old(bus):
    await bus.publish([Message("definitions", b"%d" % n, key) for n, key in enumerate("abab" + "c")])
    await bus.publish([Message("fires", b"same key elsewhere", "a")] * 9)
    await bus.prune(time.time() + 999 * DAY)
    assert values(await read_all(bus, "definitions")) == [b"2", b"3", b"4"]


async def test_a_consumer_that_is_caught_up_makes_no_query(bus, database, monkeypatch):
    async with running(bus.consume("fires", "runner", got := Collector())):
        await bus.publish([Message("fires", b"1")])
        await until(lambda: got)
        monkeypatch.delattr(SqliteDatabase, "read")
        await bus.publish([Message("fires", b"2")])
        await until(lambda: len(got) == 2, seconds=10)
    assert values(got) == [b"1", b"2"]


async def test_a_backlog_comes_in_batches_bounded_by_bytes(bus):
    await bus.publish([Message("fires", bytes(1 << 20))] * 10)
    assert [len(batch) async for batch in bus.read("fires")] == [4, 4, 2]


async def test_a_full_disk_is_an_outage_that_leaves_no_gap(bus, database):
    await database.write(lambda connection: connection.scalar(text("PRAGMA max_page_count=30")))
    with pytest.raises(Unavailable, match="full"):
        await bus.publish([Message("fires", bytes(1 << 20))])
    with pytest.raises(Unavailable, match="full"):
        await bus.check()
    await bus.publish([Message("fires", b"fits")])
    await bus.check()
    assert [(record.offset, record.value) for record in await read_all(bus, "fires")] == [(0, b"fits")]
