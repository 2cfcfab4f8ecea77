"""Which faults a round has, and in what order.

Faults come in waves, and the next wave waits until work has recovered. One that may hold work up has a wave
to itself, so that the delay is known to be its own. The others go up to three at once.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.faults import injections as do


class Injection(NamedTuple):
    inject: Callable
    weight: int
    seconds: float
    """About how long it and its recovery take on two cores, by which the traffic is paced."""
    shares_wave: str = ""
    """What it acts on, if it may go together with faults that act on something else."""
    interrupts: bool = False
    freezes: bool = False


_TOGETHER = 3

ON_KAFKA = {
    "kill -9 api": Injection(partial(do.kill, "api"), 10, 5, "api"),
    "kill -9 ingest-webhook": Injection(partial(do.kill, "ingest-webhook"), 16, 5, "webhook"),
    "kill -9 ingest-email": Injection(partial(do.kill, "ingest-email"), 14, 5, "email"),
    "kill -9 scheduler": Injection(partial(do.kill, "scheduler"), 14, 5, "scheduler"),
    "kill -9 runner": Injection(partial(do.kill, "runner"), 8, 12, interrupts=True),
    "kill -9 notifier": Injection(partial(do.kill, "notifier"), 4, 8),
    "runner frozen past its lease": Injection(do.freeze, 5, 13, interrupts=True, freezes=True),
    "rolling restart": Injection(do.roll, 3, 28),
    "rebalance in mid-batch": Injection(do.rebalance, 6, 6),
    "Kafka restarted": Injection(do.restart_kafka, 3, 35),
    "one broker killed": Injection(do.kill_broker, 4, 20),
    "Kafka connections cut": Injection(partial(do.cut, "Kafka"), 6, 4),
    "Kafka connections hanging": Injection(partial(do.hang, "Kafka"), 3, 14),
    "Postgres restarted": Injection(do.restart_postgres, 5, 7, interrupts=True),
    "Postgres connections cut": Injection(partial(do.cut, "Postgres"), 8, 4),
    "Postgres connections hanging": Injection(partial(do.hang, "Postgres"), 3, 14, interrupts=True),
    "commit reported as failed": Injection(do.lose_commit_answers, 9, 5),
    "Redis flushed": Injection(do.flush_redis, 14, 2, "Redis"),
    "Redis restarted": Injection(do.restart_redis, 12, 3, "Redis"),
    "Redis connections cut": Injection(partial(do.cut, "Redis"), 10, 3, "Redis proxy"),
    "Redis connections hanging": Injection(partial(do.hang, "Redis"), 10, 4, "Redis proxy"),
    "poison record": Injection(do.poison, 30, 2, "bus"),
    "run that crashes its runner": Injection(do.crash, 3, 70, interrupts=True),
}
EMBEDDED = {
    "kill -9": Injection(partial(do.kill, "runner"), 110, 4, interrupts=True),
    "frozen past its lease": Injection(do.freeze, 20, 12),
    "full disk": Injection(do.fill_disk, 65, 5),
    "run that crashes its runner": Injection(do.crash, 5, 30, interrupts=True),
}


def waves(catalog, count, random):
    """`count` names from the catalog in all: each once before any twice, and then by weight."""
    turns = [
        (turn / one.weight, random.random(), name) for name, one in catalog.items() for turn in range(count)
    ]
    names = [name for *_, name in sorted(turns)[:count]]
    random.shuffle(names)
    planned = []
    for name in names:
        wave = next((wave for wave in planned if _fits(catalog, name, wave)), None)
        if wave is None:
            planned.append(wave := [])
        wave.append(name)
    random.shuffle(planned)
    return planned


def seconds(catalog, planned):
    return sum(max(catalog[name].seconds for name in wave) for wave in planned)


def _fits(catalog, name, wave):
    targets = [catalog[one].shares_wave for one in (*wave, name)]
    return all(targets) and len(set(targets)) == len(targets) <= _TOGETHER
