"""What only Kafka can do, or do wrong."""

import asyncio
import contextlib
import os
import sys

import pytest
import trustme
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from firelane_platform.bus import Lag, Message, Rejected
from firelane_platform.bus.kafka import KafkaBus
from firelane_platform.outage import Unavailable, persist
from firelane_platform.settings import Settings
from tests.bus_probes import TOPICS, Collector, dead_letters, read_all, running, until, values
from tests.servers import Kafka, free_port

SCRAMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")
_USER = "org.apache.kafka.tools.ConfigCommand --alter --entity-type users --entity-name firelane --add-config"
_ALLOW = (
    "org.apache.kafka.tools.AclCommand --add --allow-principal User:firelane --resource-pattern-type prefixed"
)
ADMITTING = [
    *(f"{_USER} {name}=[password=right]" for name in SCRAMS),
    f"{_ALLOW} --topic firelane. --operation Create --operation Read --operation Write",
    f"{_ALLOW} --group firelane. --operation Read",
]

STUCK_CONSUMER = """
import asyncio
from firelane_platform.bus.kafka import KafkaBus
from firelane_platform.settings import Settings

async def handle(records):
    print("holding", flush=True)
    await asyncio.Event().wait()

asyncio.run(KafkaBus(Settings()).consume("fires", "runner", handle))
"""


@contextlib.asynccontextmanager
async def closing(client):
    try:
        yield client
    finally:
        await client.close()


def connect(bootstrap, **settings):
    return closing(KafkaBus(Settings(kafka_bootstrap=bootstrap, kafka_partitions=2, **settings)))


@contextlib.asynccontextmanager
async def administer(kafka):
    async with closing(AIOKafkaAdminClient(bootstrap_servers=kafka.bootstrap)) as admin:
        await admin.start()
        yield admin


async def configuration(admin, topic):
    (response,) = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
    return {name: value for name, value, *_ in response.resources[0][4]}


@pytest.fixture
async def bus(kafka, kafka_prefix):
    async with connect(kafka.bootstrap, kafka_prefix=kafka_prefix) as bus:
        await bus.create_topics(TOPICS)
        yield bus


async def test_topics_are_created_as_configured_and_never_by_use(bus, kafka, kafka_prefix):
    async with running(bus.consume(f"{kafka_prefix}.theirs", "scheduler", Collector(), foreign=True)):
        with pytest.raises(Unavailable, match="does not exist"):
            await bus.publish([Message("typo", b"")])
        async with administer(kafka) as admin:
            fires = await configuration(admin, f"{kafka_prefix}.fires")
            definitions = await configuration(admin, f"{kafka_prefix}.definitions")
            topics = [
                each for each in await admin.describe_topics() if each["topic"].startswith(kafka_prefix)
            ]
    partitions = {each["topic"].split(".")[1]: len(each["partitions"]) for each in topics}
    assert partitions == {"fires": 2, "definitions": 1, "dead-letters": 2}
    assert (fires["retention.ms"], definitions["cleanup.policy"]) == (str(14 * 86_400_000), "compact")


async def test_keyless_messages_spread_and_keys_go_where_other_clients_put_them(bus, kafka, kafka_prefix):
    for _ in range(2):
        await bus.publish([Message("fires", b"keyless")])
    await bus.publish([Message("fires", b"", key) for key in "abcdefgh"])
    async with AIOKafkaProducer(bootstrap_servers=kafka.bootstrap) as producer:
        for key in "abcdefgh":
            await producer.send_and_wait(f"{kafka_prefix}.fires", b"", key.encode())
    places = {(record.key, record.partition) for record in await read_all(bus, "fires")}
    assert {(None, 0), (None, 1)} < places and len(places) == 10


async def test_a_foreign_topic_may_hold_nulls_and_bytes_that_are_not_text(bus, kafka, kafka_prefix):
    topic = f"theirs-{kafka_prefix}"
    async with AIOKafkaProducer(bootstrap_servers=kafka.bootstrap) as producer:
        await producer.send_and_wait(topic, None, b"\xff", headers=[("null", None), ("raw", b"\xfe")])
        await producer.send_and_wait(topic, b"plain")
    async with running(bus.consume(topic, "scheduler", got := Collector(), foreign=True)):
        await until(lambda: len(got) == 2)
    assert [(record.topic, record.key, record.value, record.headers) for record in got] == [
        (topic, "\\xff", b"", (("null", b""), ("raw", b"\xfe"))),
        (topic, None, b"plain", ()),
    ]
    assert await bus.lag() == [Lag(topic, "scheduler", 0)]


async def test_a_record_rejected_again_after_an_offset_reset_is_the_same_dead_letter(
    bus, kafka, kafka_prefix
):
    async def reject(records):
        return [Rejected(record, "unwanted") for record in records]

    async def rejected(times):
        return len(await dead_letters(bus)) == times and await bus.lag() == [Lag("fires", "runner", 0)]

    await bus.publish([Message("fires", b"1")])
    async with running(bus.consume("fires", "runner", reject)):
        await until(lambda: rejected(1))
    reset = [
        "--group",
        f"{kafka_prefix}.runner",
        "--reset-offsets",
        "--to-earliest",
        "--all-topics",
        "--execute",
    ]
    kafka.tool("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", *reset)
    async with running(bus.consume("fires", "runner", reject)):
        await until(lambda: rejected(2))
    assert len({letter.id for letter in await dead_letters(bus)}) == 1


async def test_a_killed_consumer_is_replaced_and_its_batch_delivered_again(bus, kafka, kafka_prefix):
    await bus.publish([Message("fires", b"held")])
    env = {**os.environ, "FIRELANE_KAFKA_BOOTSTRAP": kafka.bootstrap, "FIRELANE_KAFKA_PREFIX": kafka_prefix}
    victim = await asyncio.create_subprocess_exec(sys.executable, "-c", STUCK_CONSUMER, env=env, stdout=-1)
    try:
        assert await victim.stdout.readline() == b"holding\n"
    finally:
        victim.kill()
        await victim.wait()
    async with running(bus.consume("fires", "runner", got := Collector())):
        await until(lambda: got)
    assert values(got) == [b"held"]


async def test_a_rebalance_while_a_handler_waits_out_an_outage_loses_nothing(bus):
    await bus.publish([Message("fires", b"%d" % n, str(n)) for n in range(20)])
    began, released, first, second = asyncio.Event(), asyncio.Event(), Collector(), Collector()

    async def blocked(records):
        began.set()
        await released.wait()
        return await first(records)

    async with running(bus.consume("fires", "runner", blocked)):
        await began.wait()
        async with running(bus.consume("fires", "runner", second)):
            await until(lambda: second)
            released.set()
            await bus.publish([Message("fires", b"%d" % n, str(n)) for n in range(20, 40)])
            await until(lambda: len(set(values(first + second))) == 40)
    assert await bus.lag() == [Lag("fires", "runner", 0)]


async def assert_unavailable(*calls):
    """The bus promises an answer in 2.5 s."""
    outcomes = await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 3)
    assert list(map(type, outcomes)) == [Unavailable] * len(calls)


async def test_the_bus_outlasts_a_broker_that_is_down_at_the_start_and_killed_later():
    with Kafka() as kafka:
        async with connect(kafka.bootstrap) as first:
            await first.create_topics(TOPICS)
        kafka.stop()
        got, followed = Collector(), []
        async with connect(kafka.bootstrap) as bus:
            follower = bus.follow("definitions", followed.extend)
            async with running(bus.consume("fires", "runner", got)), running(follower.run()):
                for body in (b"1", b"2"):
                    refused = bus.publish([Message("definitions", b"refused", "a")])
                    await assert_unavailable(refused, follower.catch_up(), bus.check(), bus.lag())
                    await asyncio.to_thread(kafka.start)
                    messages = [Message("fires", body), Message("definitions", body, "a")]
                    await persist(lambda messages=messages: bus.publish(messages))
                    await persist(follower.catch_up)
                    assert followed[-1].value == body
                    await until(lambda body=body: body in values(got))
                    kafka.kill()
        assert b"refused" not in values(followed)
        await until(lambda: asyncio.all_tasks() == {asyncio.current_task()}, seconds=30)


async def test_three_brokers_lose_nothing_with_one_of_them():
    with Kafka(brokers=3) as kafka:
        async with connect(kafka.bootstrap) as bus, administer(kafka) as admin:
            await bus.create_topics(TOPICS)
            assert (await configuration(admin, "firelane.fires"))["min.insync.replicas"] == "2"
            sent = [Message("fires", b"%d" % n, str(n)) for n in range(20)]
            await persist(lambda: bus.publish(sent[:10]))
            (topic,) = await admin.describe_topics(["firelane.fires"])
            async with running(bus.consume("fires", "runner", got := Collector())):
                await until(lambda: got)
                kafka.hosts[topic["partitions"][0]["leader"]].kill()
                await persist(lambda: bus.publish(sent[10:]))
                await until(lambda: set(values(got)) == set(values(sent)))


async def test_tls_and_each_sasl_mechanism_work_with_the_documented_rights_and_are_checked(tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    key = load_pem_private_key(certificate.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "broker.pem").write_bytes(pkcs8 + certificate.cert_chain_pems[0].bytes())
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_firelane="right";'
    scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    properties = {
        "listeners": f"{{}},SASL_SSL://127.0.0.1:{port}",
        "advertised.listeners": f"{{}},SASL_SSL://127.0.0.1:{port}",
        "sasl.enabled.mechanisms": ",".join(["PLAIN", *SCRAMS]),
        **{f"listener.name.sasl_ssl.{name.lower()}.sasl.jaas.config": scram for name in SCRAMS},
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tmp_path / "broker.pem",
    }
    right = {
        "kafka_tls": True,
        "kafka_ca_file": tmp_path / "ca.pem",
        "kafka_sasl_mechanism": "PLAIN",
        "kafka_sasl_username": "firelane",
        "kafka_sasl_password": "right",
    }
    with Kafka(properties=properties) as kafka:
        await asyncio.gather(*(asyncio.to_thread(kafka.tool, *command.split()) for command in ADMITTING))
        for mechanism in ("PLAIN", *SCRAMS):
            given = right | {"kafka_sasl_mechanism": mechanism}
            async with connect(f"127.0.0.1:{port}", **given) as bus:
                await persist(lambda: bus.create_topics(TOPICS))
                await persist(lambda: bus.publish([Message("fires", b"private")]))
                async with running(bus.consume("fires", mechanism, got := Collector())):
                    await until(lambda: got)
                assert mechanism in [lag.group for lag in await bus.lag()]
            async with connect(f"127.0.0.1:{port}", **given | {"kafka_sasl_password": "wrong"}) as bus:
                await assert_unavailable(bus.check())
        async with connect(f"127.0.0.1:{port}", **right | {"kafka_ca_file": None}) as bus:
            await assert_unavailable(bus.check())
        async with connect(f"127.0.0.1:{port}", **right, kafka_prefix="another") as bus:
            with pytest.raises(Unavailable, match="Authorization"):
                await bus.create_topics(TOPICS)
