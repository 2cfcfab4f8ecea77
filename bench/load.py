"""The load generator. It shares the cores with what it measures, so requests are signed beforehand."""

import asyncio
import itertools
import json
import re
import time
from typing import NamedTuple

import aiohttp
import httptools

from tests.harness import native_headers

CONNECTIONS = 64
BODY_BYTES = 1024
KEYS = 1000

_PATIENCE = 900
_RUN_ID = re.compile(rb'"executionId":\s*"([^"]+)"')
_numbers = itertools.count()
_LINE = {"sku": "KB-2041-B", "name": "Keyboard, wireless, black", "quantity": 2, "price": 49.95}


class Door(NamedTuple):
    """Where a system takes webhooks for one automation. Connections are spread over `ports`."""

    ports: list
    path: str
    secret: str


def bodies(count, size):
    """JSON orders of exactly `size` bytes, no two alike."""
    lines = json.dumps([_LINE] * max(0, (size - 100) // (len(json.dumps(_LINE)) + 2))).encode()
    for number in itertools.islice(_numbers, count):
        start = b'{"number": %d, "customer": "c%d", "lines": %s, "note": "' % (number, number % KEYS, lines)
        yield start.ljust(size - 2, b"x") + b'"}'


def signed(doors, count, size=BODY_BYTES):
    return [_request(door, body) for door, body in zip(itertools.cycle(doors), bodies(count, size))]


def _request(door, body):
    headers = {"host": "127.0.0.1", "content-length": len(body), **native_headers(door.secret, body)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST {door.path} HTTP/1.1\r\n{lines}\r\n".encode() + body


async def flood(ports, requests):
    """Each connection sends its next request once the last is answered. Gives {run id: time sent}."""
    sent, pending = {}, iter(requests)
    chosen = itertools.islice(itertools.cycle(ports), CONNECTIONS)
    await asyncio.gather(*(_send(port, pending, sent) for port in chosen))
    return sent


async def paced(ports, requests, per_second, until=lambda: False):
    """Keeps to the clock however slow the answers are, on connections opened beforehand where it can."""
    sent, sending = {}, []
    idle = [await _connect(ports[0], sent) for _ in range(2)]

    async def send(request):
        connection = idle.pop() if idle else await _connect(ports[0], sent)
        await connection.send(iter([request]))
        idle.append(connection)

    start = time.monotonic()
    for number, request in enumerate(requests):
        await asyncio.sleep(start + number / per_second - time.monotonic())
        sending.append(asyncio.create_task(send(request)))
        if until():
            break
    await asyncio.gather(*sending)
    for connection in idle:
        connection.transport.close()
    return sent


async def calls(deployment, path, bodies, callers):
    """POSTs to the API."""
    pending, headers = iter(bodies), {"authorization": f"Bearer {deployment.token}"}

    async def call_on(session):
        for body in pending:
            async with session.post(f"{deployment.url}/api/v1{path}", json=body) as answer:
                if not answer.ok:
                    raise RuntimeError(f"{path}: {answer.status} {await answer.text()}")
                await answer.read()

    async with aiohttp.ClientSession(headers=headers) as session:
        await asyncio.gather(*(call_on(session) for _ in range(callers)))


async def _send(port, pending, sent):
    connection = await _connect(port, sent)
    try:
        await connection.send(pending)
    finally:
        connection.transport.close()


async def _connect(port, sent):
    loop = asyncio.get_running_loop()
    return (await loop.create_connection(lambda: _Connection(sent), "127.0.0.1", port))[1]


class _Connection(asyncio.Protocol):
    def __init__(self, sent):
        self._sent = sent
        self._done = None
        self._parser = httptools.HttpResponseParser(self)
        self.data_received = self._parser.feed_data

    async def send(self, pending):
        self._pending, self._done = pending, asyncio.get_running_loop().create_future()
        self._next()
        await asyncio.wait_for(self._done, _PATIENCE)

    def connection_made(self, transport):
        self.transport = transport

    def connection_lost(self, error):
        self._fail(f"the connection was closed ({error})")

    def on_body(self, part):
        self._answer += part

    def on_message_complete(self):
        status, run = self._parser.get_status_code(), _RUN_ID.search(self._answer)
        if status != 200 or not run:
            return self._fail(f"{status} {self._answer[:300]}")
        self._sent[run[1].decode()] = self._since
        return self._next()

    def _next(self):
        if (request := next(self._pending, None)) is None:
            return self._done.set_result(None)
        self._answer, self._since = b"", time.time()
        return self.transport.write(request)

    def _fail(self, cause):
        if self._done and not self._done.done():
            self._done.set_exception(RuntimeError(f"A webhook was not accepted: {cause}"))
