"""The HTTP server that steps call, at `/MANNER/LABEL/RUN_ID`.

`ok` answers at once, `slow` after 200 ms, `held` not before `release()`, and `flaky` with 500 while `broken`.
"""

import asyncio
import time

import httptools

from tests.servers import free_port

SLOW_SECONDS = 0.2

_ANSWER = b'HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: 11\r\n\r\n{"ok":true}'
_OK, _ERROR = _ANSWER % b"200 OK", _ANSWER % b"500 Internal Server Error"


class Sink:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.broken = False
        self._held = None
        self.clear()

    def clear(self):
        self.arrivals = []
        """(path, bytes of body, time) for each request."""

    def received(self):
        """{label: {run id: time of its first arrival}}"""
        labels = {}
        for path, _, at in reversed(self.arrivals):
            _, _, label, run = path.decode().split("/")
            labels.setdefault(label, {})[run] = at
        return labels

    async def listen(self):
        loop = asyncio.get_running_loop()
        return await loop.create_server(lambda: _Connection(self), "127.0.0.1", self.port, backlog=4096)

    async def hold(self):
        self._held = []

    async def release(self):
        held, self._held = self._held, None
        for transport in held or ():
            _write(transport, _OK)

    def answer(self, transport, path, size):
        self.arrivals.append((path, size, time.time()))
        if path.startswith(b"/slow/"):
            asyncio.get_running_loop().call_later(SLOW_SECONDS, _write, transport, _OK)
        elif self._held is not None and path.startswith(b"/held/"):
            self._held.append(transport)
        else:
            transport.write(_ERROR if self.broken and path.startswith(b"/flaky/") else _OK)


def _write(transport, answer):
    if not transport.is_closing():
        transport.write(answer)


class _Connection(asyncio.Protocol):
    def __init__(self, sink):
        self._sink = sink
        self._path, self._size = b"", 0
        self.data_received = httptools.HttpRequestParser(self).feed_data

    def connection_made(self, transport):
        self._transport = transport

    def on_url(self, part):
        self._path += part

    def on_body(self, part):
        self._size += len(part)

    def on_message_complete(self):
        self._sink.answer(self._transport, self._path, self._size)
        self._path, self._size = b"", 0
