"""Where steps and the alert webhook call."""

import asyncio
import contextlib
import time
from collections import Counter

from aiohttp import web

from tests.faults.automations import FAILS, KINDS
from tests.faults.observations import Alert, Request


@contextlib.asynccontextmanager
async def sink(port, observed):
    """Gives a running count of the calls of each kind."""
    calls = Counter()

    async def answer(request):
        now = time.time()
        if request.path == "/alerts":
            data = (await request.json())["data"]
            facts = data["kind"], data["automation"], data["run_id"]
            observed.alerts.append(Alert("webhook", request.headers["webhook-id"], *facts, now))
            return web.Response()
        _, kind, step, run, token = request.path.split("/")
        delay, key = KINDS[kind].steps[int(step)], request.headers["idempotency-key"]
        observed.requests.append(Request(kind, int(step), run, token, key, now, now + delay))
        calls[kind] += 1
        if delay:
            await asyncio.sleep(delay)
        return web.Response(status=500 if token.endswith(FAILS) else 200)

    runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=2048).start()
    yield calls
    await runner.cleanup()
