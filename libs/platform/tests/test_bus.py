"""What both buses promise."""

import asyncio
import time

import pytest

from firelane_platform.bus import Lag, Message, Rejected
from firelane_platform.bus.kafka import KafkaBus
from firelane_platform.bus.limits import MESSAGE_BYTES
from firelane_platform.bus.sqlite import SqliteBus
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_platform.outage import Unavailable
from firelane_platform.settings import Settings
from tests.bus_probes import TOPICS, Collector, dead_letters, read_all, running, until, values


@pytest.fixture(params=["sqlite", "kafka"])
def parts(request):
    return request.getfixturevalue("kafka").bootstrap if request.param == "kafka" else None


@pytest.fixture
async def connect(parts, tmp_path, kafka_prefix):
    settings = Settings(kafka_bootstrap=parts, kafka_prefix=kafka_prefix, kafka_partitions=2)
    database = SqliteDatabase(tmp_path / "bus.db")
    buses = []

    def connect():
        buses.append(KafkaBus(settings) if parts else SqliteBus(database, settings))
        return buses[-1]

    yield connect
    for bus in buses:
        await bus.close()
    await database.close()


@pytest.fixture
async def bus(connect):
    bus = connect()
    await bus.create_topics(TOPICS)
    return bus


def fires(*bodies):
    return [Message("fires", body, "one") for body in bodies]


async def test_a_message_arrives_as_it_was_published(bus, connect):
    sent = [Message("fires", b"\0\xff", "clé", (("a", b"\xff"), ("a", b""))), Message("fires", b"", "")]
    await bus.publish(sent)
    async with running(bus.consume("fires", "runner", got := Collector())):
        await until(lambda: len(got) == 2)
    assert {Message(r.topic, r.value, r.key, r.headers) for r in got} == set(sent)
    assert all(abs(record.at - time.time()) < 120 for record in got)
    assert set(await read_all(connect(), "fires")) == set(got)


async def test_concurrent_publishes_keep_the_order_of_each_key_in_bounded_batches(bus):
    sent = [Message("fires", b"%d" % n, f"key{n % 7}") for n in range(2500)]
    await asyncio.gather(*(bus.publish([message]) for message in sent))
    got, sizes = Collector(), []

    async def handle(records):
        sizes.append(len(records))
        return await got(records)

    async with running(bus.consume("fires", "runner", handle)):
        await until(lambda: len(got) >= len(sent))
    assert values(sorted(got, key=lambda r: r.key)) == values(sorted(sent, key=lambda m: m.key))
    assert max(sizes) <= 1000


async def test_each_group_resumes_where_it_stopped(bus, connect):
    await bus.publish(fires(b"1"))
    async with running(bus.consume("fires", "runner", first := Collector())):
        await until(lambda: first)
    await bus.close()
    bus = connect()
    await bus.publish(fires(b"2"))
    assert await bus.lag() == [Lag("fires", "runner", 1)]
    resumed, other = Collector(), Collector()
    async with (
        running(bus.consume("fires", "runner", resumed)),
        running(bus.consume("fires", "audit", other)),
    ):
        await until(lambda: resumed and len(other) == 2)
    assert values(resumed) == [b"2"]


async def test_a_batch_cut_short_is_delivered_again(bus):
    await bus.publish(fires(b"1"))
    began = asyncio.Event()

    async def hang(records):
        began.set()
        await asyncio.Event().wait()

    async with running(bus.consume("fires", "runner", hang)):
        await began.wait()
    async with running(bus.consume("fires", "runner", got := Collector())):
        await until(lambda: got)
    assert await dead_letters(bus) == []


async def test_an_outage_is_retried_and_dead_letters_nothing(bus):
    await bus.publish(fires(b"1", b"2"))
    attempts = []

    async def handle(records):
        attempts.append(values(records))
        if len(attempts) < 3:
            raise Unavailable("away")
        return []

    async with running(bus.consume("fires", "runner", handle)):
        await until(lambda: len(attempts) == 3)
    assert attempts == [[b"1", b"2"]] * 3
    assert await dead_letters(bus) == []


@pytest.mark.parametrize("error", [ValueError("bad \ud800 " + "content " * 1000), asyncio.CancelledError()])
async def test_a_bad_record_hurts_only_itself(bus, error):
    await bus.publish([*fires(b"1"), Message("fires", b"bad", "one", (("h", b"\xff"),)), *fires(b"2")])
    got = Collector()

    async def handle(records):
        if b"bad" in values(records):
            raise error
        return await got(records)

    async with running(bus.consume("fires", "runner", handle)):
        await until(lambda: dead_letters(bus))
        await bus.publish(fires(b"3"))
        await until(lambda: len(got) == 3)
    (letter,) = await dead_letters(bus)
    assert values(got) == [b"1", b"2", b"3"]
    assert (letter.record, letter.group) == ((await read_all(bus, "fires"))[1], "runner")
    assert "Error" in letter.cause and len(letter.cause) <= 300


async def test_the_largest_message_is_delivered_and_can_be_dead_lettered(bus):
    await bus.publish([Message("fires", bytes(MESSAGE_BYTES))])

    async def reject(records):
        return [Rejected(record, "unwanted") for record in records]

    async with running(bus.consume("fires", "runner", reject)):
        await until(lambda: dead_letters(bus))
    (letter,) = await dead_letters(bus)
    assert (len(letter.record.value), letter.cause) == (MESSAGE_BYTES, "unwanted")


async def test_a_publish_that_cannot_be_stored_fails_alone(bus):
    unfit = [
        Message("fires", bytes(MESSAGE_BYTES + 1)),
        Message("fires", b"", "\ud800"),
        Message("typo", b""),
    ]
    outcomes = await asyncio.gather(*(bus.publish([m]) for m in unfit + fires(b"1")), return_exceptions=True)
    assert list(map(type, outcomes)) == [ValueError, UnicodeEncodeError, Unavailable, type(None)]
    assert values(await read_all(bus, "fires")) == [b"1"]
    with pytest.raises(Unavailable, match="does not exist"):
        await read_all(bus, "typo")


async def test_a_follower_has_applied_all_that_was_published_before_catching_up(bus):
    await bus.publish([Message("definitions", b"bad", "a"), Message("definitions", b"0", "b")])
    state = {}
    follower = bus.follow("definitions", lambda records: state.update({r.key: int(r.value) for r in records}))
    async with running(follower.run()):
        await follower.caught_up.wait()
        assert state == {"b": 0}
        for version in range(1, 20):
            await bus.publish([Message("definitions", b"%d" % version, "b")])
            await asyncio.gather(*(follower.catch_up() for _ in range(10)))
            assert state == {"b": version}


async def test_a_follower_of_an_empty_topic_is_caught_up(bus):
    follower = bus.follow("definitions", pytest.fail)
    async with running(follower.run()):
        await until(follower.caught_up.is_set)
        await follower.catch_up()


async def test_reading_is_bounded_by_time_or_offsets(bus):
    assert await read_all(bus, "fires") == []
    for body in (b"1", b"2", b"3"):
        await bus.publish(fires(body))
        await asyncio.sleep(0.003)  # Kafka's times are in milliseconds.
    _, second, third = await read_all(bus, "fires")
    assert await read_all(bus, "fires", since=second.at, until=third.at) == [second]
    assert await read_all(bus, "fires", offsets={second.partition: range(1, 99)}) == [second, third]
    assert await read_all(bus, "fires", since=third.at + 1) == []
    assert await read_all(bus, "fires", offsets={}) == []


async def test_a_following_read_gets_later_records(bus):
    await bus.publish(fires(b"1"))
    batches = bus.read("fires", follow=True)
    assert values(await anext(batches)) == [b"1"]
    await bus.publish(fires(b"2"))
    assert values(await anext(batches)) == [b"2"]
    await batches.aclose()


async def test_the_bus_is_ready_once_its_topics_exist(connect):
    bus = connect()
    with pytest.raises(Unavailable, match="does not exist"):
        await bus.check()
    await asyncio.gather(bus.create_topics(TOPICS), connect().create_topics(TOPICS))
    await bus.check()
