import asyncio
import contextlib
import time

import asyncpg
import pytest
from sqlalchemy import Column, Integer, MetaData, Table, Text, select, text
from sqlalchemy.exc import IntegrityError

from firelane_platform.database.bulk import Bulk
from firelane_platform.database.postgres import _SERVER_SETTINGS, PostgresDatabase
from firelane_platform.database.sql import DatabaseTime, among, lock, upsert
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_platform.outage import Unavailable
from tests.faults.proxy import Proxy
from tests.servers import Postgres, free_port

counters = Table("counters", MetaData(), Column("name", Text, primary_key=True), Column("count", Integer))


def add(connection, name, count=0):
    connection.execute(counters.insert(), {"name": name, "count": count})


def counts(connection):
    return dict(connection.execute(select(counters)).all())


@contextlib.asynccontextmanager
async def prepared(database):
    try:
        await database.write(counters.create)
        yield database
    finally:
        await database.close()


@pytest.fixture(params=["sqlite", "postgres"])
def unopened(request, tmp_path):
    if request.param == "sqlite":
        return SqliteDatabase(tmp_path / "test.db")
    return PostgresDatabase(request.getfixturevalue("postgres").new_database(), 4)


@pytest.fixture
async def database(unopened):
    async with prepared(unopened):
        yield unopened


async def test_a_failing_transaction_hurts_only_itself(database):
    def fail(connection):
        add(connection, "undone")
        raise KeyError

    await database.write(add, "taken")
    writes = [
        database.write(add, "a"),
        database.write(fail),
        database.write(add, "taken"),
        database.write(add, "b"),
    ]
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    assert list(map(type, outcomes)) == [type(None), KeyError, IntegrityError, type(None)]
    assert (await database.read(counts)).keys() == {"taken", "a", "b"}


async def test_transactions_that_race_to_insert_are_retried(database):
    def add_once(connection):
        if absent := "a" not in counts(connection):
            add(connection, "a")
        return absent

    await asyncio.gather(*(database.read(counts) for _ in range(4)))
    assert sum(await asyncio.gather(*(database.write(add_once) for _ in range(8)))) == 1


async def test_a_lock_serialises_reading_and_writing_back(database):
    def increment(connection, names):
        lock(connection, "counters", names)
        connection.execute(counters.update().values(count=counts(connection)["a"] + 1))

    await database.write(add, "a")
    await asyncio.gather(*(database.write(increment, names) for names in ["ab", "ba"] * 10))
    assert await database.read(counts) == {"a": 20}


async def test_bulk_writes_rows_and_among_finds_them(database):
    def build(connection):
        insert = upsert(connection, counters)
        return insert.on_conflict_do_update(index_elements=["name"], set_={"count": insert.excluded.count})

    def find(connection, condition, **parameters):
        return set(connection.scalars(select(counters.c.count).where(condition), parameters))

    store, names = Bulk(build), ["a", "it's", '"é,{}', "7"]
    await database.write(store, [{"name": name, "count": -1} for name in names])
    await database.write(store, [{"count": count, "name": name} for count, name in enumerate(names)])
    await database.write(store, [])
    assert await database.read(find, among(counters.c.name, names[1:])) == {1, 2, 3}
    assert await database.read(find, among(counters.c.name, names[:1])) == {0}
    assert await database.read(find, among(counters.c.name, [])) == set()
    assert await database.read(find, ~among(counters.c.count, "wanted"), wanted=[0, 3, 9]) == {1, 2}


async def test_the_database_tells_unix_time(database):
    before = time.time()
    told = await database.read(lambda connection: connection.scalar(select(DatabaseTime())))
    assert before - 5 < told < time.time() + 5


async def test_a_full_sqlite_file_is_an_outage(tmp_path):
    async with prepared(SqliteDatabase(tmp_path / "test.db")) as database:
        await database.write(lambda connection: connection.scalar(text("PRAGMA max_page_count=20")))
        with pytest.raises(Unavailable, match="full"):
            await database.write(add, "x" * 1_000_000)
        await database.write(add, "a")
        assert await database.read(counts) == {"a": 0}


async def test_a_postgres_deadlock_is_retried(postgres):
    def increment(connection, names):
        for name in names:
            connection.execute(counters.update().filter_by(name=name).values(count=counters.c.count + 1))
            connection.execute(text("SELECT pg_sleep(0.2)"))

    async with prepared(PostgresDatabase(postgres.new_database(), 4)) as database:
        await asyncio.gather(database.write(add, "a"), database.write(add, "b"))
        await asyncio.gather(database.write(increment, "ab"), database.write(increment, "ba"))
        assert await database.read(counts) == {"a": 2, "b": 2}


async def test_postgres_is_unavailable_while_down_and_serves_at_once_after_a_restart():
    with Postgres() as server:
        async with prepared(PostgresDatabase(server.url, 4)) as database:
            await asyncio.gather(*(database.write(add, name) for name in "abc"))
            server.stop()
            server.start()
            assert len(await database.read(counts)) == 3
            server.kill()
            with pytest.raises(Unavailable):
                await database.write(add, "d")
            server.start()
            assert len(await database.read(counts)) == 3


@contextlib.asynccontextmanager
async def relay(port, flowing):
    """Passes bytes on only while `flowing` is set, as a network that drops packets would."""

    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                await flowing.wait()
                writer.write(data)

    async def serve(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, requests), copy(answers, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", own_port := free_port()):
        yield own_port


async def test_a_hung_postgres_connection_is_an_outage(postgres):
    flowing = asyncio.Event()
    flowing.set()
    async with relay(postgres.port, flowing) as port:
        url = postgres.new_database().replace(f":{postgres.port}/", f":{port}/")
        async with prepared(PostgresDatabase(url, 2, statement_seconds=1)) as database:
            for hang_from_the_start in (True, False):

                def work(connection):
                    counts(connection)
                    flowing.clear()
                    add(connection, "lost")

                if hang_from_the_start:
                    flowing.clear()
                done, _ = await asyncio.wait([write := asyncio.create_task(database.write(work))], timeout=15)
                flowing.set()
                assert done
                with pytest.raises(Unavailable):
                    write.result()
                assert await database.read(counts) == {}


def sessions(connection):
    ours = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name <> ''"
    return set(connection.scalars(text(ours)))


async def test_connections_that_all_went_silent_are_replaced_together(postgres):
    async with Proxy(free_port(), postgres.port) as proxy:
        url = postgres.new_database().replace(f":{postgres.port}/", f":{proxy.port}/")
        async with prepared(PostgresDatabase(url, 4)) as database:
            await asyncio.gather(*(database.write(add, name) for name in "abcd"))
            silenced = await database.read(sessions)
            await proxy.hang(0)
            await database.write(add, "e")
            await asyncio.gather(*(database.write(add, name) for name in "fghi"))
            assert set(await database.read(counts)) == set("abcdefghi")
            async with asyncio.timeout(20):
                while silenced & await database.read(sessions):  # noqa: ASYNC110
                    await asyncio.sleep(0.1)


async def test_a_client_that_goes_silent_in_mid_statement_loses_its_locks(postgres):
    url = postgres.new_database()
    async with prepared(PostgresDatabase(url, 2)) as database:
        await database.write(add, "held")
        silent = await asyncpg.connect(url, server_settings=_SERVER_SETTINGS)
        await silent.execute("BEGIN; SELECT FROM counters FOR UPDATE")
        await silent.prepare("SELECT 1")
        unlocked = select(counters).with_for_update(skip_locked=True)
        try:
            async with asyncio.timeout(12):
                while not await database.write(lambda connection: connection.execute(unlocked).all()):  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
        finally:
            silent.terminate()
