"""Celery on Redis, whose append-only file is synced every second."""

import json
from typing import NamedTuple

import redis

from bench.systems.peer import Peer

_RESULT = b"celery-task-meta-"


class Workers(NamedTuple):
    processes: int
    pool: str
    concurrency: int


_FOR_QUICK_STEPS = [
    Workers(2, "solo", 1),
    Workers(3, "solo", 1),
    Workers(1, "prefork", 4),
    Workers(2, "gevent", 16),
]
_FOR_SLOW_STEPS = [Workers(2, "gevent", 100), Workers(2, "gevent", 400), Workers(2, "threads", 100)]


class Celery(Peer):
    def __enter__(self):
        server = f"redis://127.0.0.1:{self.rig.durable_redis.port}"
        self.env |= {"BENCH_BROKER": f"{server}/0", "BENCH_RESULTS": f"{server}/1"}
        self._results = self.enter_context(redis.Redis.from_url(self.env["BENCH_RESULTS"]))
        self._results.flushall()
        self.serve("front", "celery_front")
        return self

    def tunings(self, job):
        return _FOR_SLOW_STEPS if job.manner == "slow" else _FOR_QUICK_STEPS

    def tune(self, workers):
        self.end("workers")
        # A task that was killed before its late acknowledgement must not come back in another round.
        self._results.flushall()
        command = [
            "celery",
            "-A",
            "bench.peers.celery_tasks",
            "worker",
            "-P",
            workers.pool,
            "-c",
            workers.concurrency,
        ]
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel", "warning"]
        hosts = [self.spawn("workers", *command, *quiet, "-n", f"w{n}") for n in range(workers.processes)]
        self.wait_for(lambda: all((host.folder / "ready").exists() for host in hosts))

    def mark(self):
        self._results.flushdb()

    def settled(self, requests):
        return self._results.dbsize() >= requests

    def succeeded(self):
        results = map(json.loads, self._results.mget(self._results.keys(_RESULT + b"*")))
        return {one["task_id"] for one in results if one["status"] == "SUCCESS" and "." not in one["task_id"]}

    def processes(self):
        return super().processes() | {"redis": [self.rig.durable_redis.pid]}
