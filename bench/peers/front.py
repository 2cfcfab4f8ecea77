"""A bare ASGI application that checks Firelane's native signature, for `POST /MANNER/STEPS`."""

import hmac
import json
import os
import time
import uuid

_SECRET = os.environ["BENCH_SECRET"].encode()
_SINK = os.environ["BENCH_SINK"]
_TOLERANCE_SECONDS = 300

HEADERS = {"content-type": "application/json"}


def application(start, launch=None):
    """`start(run id, a URL for each step, body)` returns once the run is durable."""

    async def front(scope, receive, send):
        if scope["type"] == "lifespan":
            await receive()
            if launch:
                await launch()
            return await send({"type": "lifespan.startup.complete"})
        body = await _read(receive)
        if not _is_signed(dict(scope["headers"]), body):
            return await _answer(send, 401, b"{}")
        json.loads(body)
        run, (_, manner, steps) = uuid.uuid4().hex, scope["path"].split("/")
        await start(run, [f"{_SINK}/{manner}/{step}/{run}" for step in range(int(steps))], body.decode())
        return await _answer(send, 200, b'{"success":true,"executionId":"%s"}' % run.encode())

    return front


def outcome(status, body):
    if status != 200:
        raise RuntimeError(f"The sink answered {status}")
    return {"status": status, "json": json.loads(body)}


async def _read(receive):
    parts = [await receive()]
    while parts[-1].get("more_body"):
        parts.append(await receive())
    return b"".join(part.get("body", b"") for part in parts)


def _is_signed(headers, body):
    stamp = headers.get(b"x-webhook-timestamp", b"0")
    expected = hmac.digest(_SECRET, stamp + b"." + body, "sha256").hex().encode()
    fresh = abs(time.time() - int(stamp)) <= _TOLERANCE_SECONDS
    return fresh and hmac.compare_digest(expected, headers.get(b"x-webhook-signature", b""))


async def _answer(send, status, body):
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
