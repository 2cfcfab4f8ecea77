import asyncio
import functools
import os

import aiohttp
from dbos import DBOS, SetWorkflowID

from bench.peers import calling
from bench.peers.front import HEADERS, application, outcome

_QUEUED = os.environ["BENCH_START"] == "queue"
_THREADS = os.environ["BENCH_STYLE"] == "threads"

DBOS(
    config={
        "name": "bench",
        "system_database_url": os.environ["BENCH_DATABASE"],
        "executor_id": os.environ["BENCH_PROCESS"],
        "application_version": "1",
        "enable_otlp": False,
        "log_level": "WARNING",
    }
)

_post = DBOS.step()(calling.post)


@DBOS.workflow()
def job(urls, body):
    return [_post(url, body) for url in urls]


@functools.cache
def _client():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=HEADERS)


@DBOS.step()
async def _post_async(url, body):
    async with _client().post(url, data=body.encode()) as response:
        return outcome(response.status, await response.read())


@DBOS.workflow()
async def job_async(urls, body):
    return [await _post_async(url, body) for url in urls]


async def _launch():
    global _begin
    DBOS.launch()
    if _QUEUED:
        queue = await DBOS.register_queue_async("jobs", polling_interval_sec=0.01)
        _begin = queue.enqueue if _THREADS else queue.enqueue_async
    else:
        _begin = DBOS.start_workflow if _THREADS else DBOS.start_workflow_async


def _start_blocking(run, urls, body):
    with SetWorkflowID(run):
        _begin(job, urls, body)


async def _start(run, urls, body):
    if _THREADS:
        await asyncio.to_thread(_start_blocking, run, urls, body)
    else:
        with SetWorkflowID(run):
            await _begin(job_async, urls, body)


front = application(_start, _launch)
