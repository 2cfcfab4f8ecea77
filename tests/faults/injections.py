"""The faults. Each takes the stage and a seeded `random`, and returns at the moment that the fault ends.

A killed service's fault ends when it is started again, so its start-up counts as recovery. A server's ends
when it answers.
"""

import asyncio
import resource
import signal
import time

import psutil
from aiokafka import AIOKafkaConsumer

from firelane_contracts import topics
from firelane_platform.bus import Message
from firelane_platform.outage import persist
from tests.faults.stage import LEASE_SECONDS
from tests.harness import eventually
from tests.harness.deployment import SERVICES


def kill(service, stage, random):
    replica = random.randrange(2)
    stage.firelane.kill(service, replica)
    stage.firelane.start(service, replica, wait=False)


def freeze(stage, random):
    replica = random.randrange(2)
    stage.firelane.signal(signal.SIGSTOP, "runner", replica)
    time.sleep(LEASE_SECONDS + random.uniform(2, 3))
    stage.firelane.signal(signal.SIGCONT, "runner", replica)


def roll(stage, random):
    for replica in random.sample(range(2), 2):
        stopping = [one for name in SERVICES for one in stage.firelane.signal(signal.SIGTERM, name, replica)]
        for member in stopping:
            if code := member.process.wait(40):
                stage.observed.surprises.append(f"{member.log.stem} answered SIGTERM with exit code {code}")
        stage.firelane.start()


def rebalance(stage, random):
    """A third member joins the runners' group and leaves, while a slow database holds up their batches."""

    async def intrude():
        stalled = asyncio.create_task(stage.proxies["Postgres"][0].stall(random.uniform(1, 4)))
        await asyncio.sleep(0.4)
        async with AIOKafkaConsumer(
            f"{stage.prefix}.{topics.FIRES}",
            group_id=f"{stage.prefix}.runner",
            bootstrap_servers=stage.kafka.bootstrap,
            enable_auto_commit=False,
        ) as member:
            assert member.assignment(), "The third member was given no partition"
        await stalled

    stage.run(intrude())


def restart_kafka(stage, random):
    stage.kafka.kill()
    stage.kafka.start()


def kill_broker(stage, random):
    random.choice(stage.kafka.hosts).kill()
    # Long enough for the others to take over its partitions.
    time.sleep(random.uniform(5, 7))
    stage.kafka.start()


def restart_postgres(stage, random):
    random.choice([stage.postgres.stop, stage.postgres.kill])()
    stage.postgres.start()


def flush_redis(stage, random):
    stage.redis.flush()


def restart_redis(stage, random):
    stage.redis.kill()
    time.sleep(random.uniform(0.2, 1))
    stage.redis.start()


def cut(server, stage, random):
    for _ in range(3):
        time.sleep(random.uniform(0, 0.3))
        for proxy in stage.proxies[server]:
            stage.run(proxy.cut())


def hang(server, stage, random):
    async def all_at_once(seconds):
        await asyncio.gather(*(proxy.hang(seconds) for proxy in stage.proxies[server]))

    stage.run(all_at_once(random.uniform(1, 3)))


def lose_commit_answers(stage, random):
    (proxy,), lost = stage.proxies["Postgres"], []

    def loses():
        lost.append(random.random() < 0.4)
        return lost[-1]

    proxy.loses_commit = loses
    eventually(lambda: sum(lost) >= 10, timeout=60)
    proxy.loses_commit = None


def poison(stage, random):
    topic = random.choice([topics.FIRES, topics.FIRES, topics.EVENTS, topics.RUNS])
    value = (
        random.choice([b"\xff\x00", b'{"type": "fire", "id": "', b"["]) + random.randbytes(8).hex().encode()
    )
    stage.observed.poison.add(value)
    stage.run(persist(lambda: stage.bus.publish([Message(topic, value)])))


def crash(stage, random):
    """Lasts until the run is given up. Meanwhile each runner that it kills is started again."""
    began = time.time()
    sending = stage.submit(stage.traffic.send("crash"))

    def given_up():
        stage.firelane.start("runner", wait=False)
        runs = stage.run(stage.history.runs(began, "crash"))
        return sending.done() and any(run.ended_at for run in runs)

    eventually(given_up, timeout=240, interval=0.25)


def fill_disk(stage, random):
    """With a file size limit of nothing, every write to a file fails, the log's too."""
    process = psutil.Process(stage.firelane.member("runner").process.pid)
    usual = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
    time.sleep(random.uniform(1, 3))
    process.rlimit(resource.RLIMIT_FSIZE, usual)
