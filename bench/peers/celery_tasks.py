import os
from pathlib import Path

from celery import Celery, signals

from bench.peers import calling

app = Celery(broker=os.environ["BENCH_BROKER"], backend=os.environ["BENCH_RESULTS"])
app.conf.update(
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    # Celery's guide to optimizing advises 64 or 128 for short tasks.
    worker_prefetch_multiplier=64,
    worker_disable_rate_limits=True,
    worker_enable_remote_control=False,
    # Hundreds of greenlets can acknowledge and store at once, which the default pools refuse.
    broker_transport_options={"max_connections": 1000},
    redis_max_connections=1000,
)

app.task(name="post")(calling.post)


@signals.worker_ready.connect
def _say_ready(**_):
    Path("ready").touch()
