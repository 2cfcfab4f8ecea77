import os

from celery import Celery

from bench.peers.front import application

# With a result backend, the sender would subscribe to every task's result, which nobody here waits for.
_app = Celery(broker=os.environ["BENCH_BROKER"])


async def _start(run, urls, body):
    """The last task has the run's id. Publishing blocks, for less time than handing it to a thread takes."""
    ids = [*(f"{run}.{step}" for step in range(len(urls) - 1)), run]
    tasks = list(zip(urls, ids, strict=True))
    # Celery takes a chain's next task from the end of the list.
    chain = [_app.signature("post", (url, body), task_id=id, immutable=True) for url, id in tasks[:0:-1]]
    _app.send_task("post", (urls[0], body), task_id=ids[0], chain=chain or None, argsrepr="", kwargsrepr="")


front = application(_start)
