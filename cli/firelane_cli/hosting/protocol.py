"""uvicorn's httptools protocol, with what it lacks.

It would buffer a request's line and headers without end. And it drops the body of a request that offers
another protocol, as Java's HttpClient and `curl --http2` do, so such a head is parsed again without it.
"""

import asyncio
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from firelane_platform.corking import Corked
from firelane_platform.service import ARRIVED

MOST_HEAD_BYTES = 512 * 1024
MOST_HEAD_SECONDS = 30.0


class Protocol(HttpToolsProtocol):
    _in_body = False
    _head_bytes = 0
    _patience: asyncio.TimerHandle | None = None
    _again = b""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, Corked(transport))
        self.scope = cast(Any, {})
        self._patience = self.loop.call_later(MOST_HEAD_SECONDS, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._patience:
            self._patience.cancel()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")
            except httptools.HttpParserUpgrade as upgrade:
                data, self._again = self._again and self._again + data[upgrade.args[0] :], b""
                # After `Connection: close` the old parser would pass over whatever comes next.
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        if self._in_body:
            self._head_bytes = 0
        elif self._head_bytes > MOST_HEAD_BYTES:
            self.send_400_response("The request's headers are too large.")
        elif self._head_bytes or "path" not in self.scope:
            self._patience = self._patience or self.loop.call_later(MOST_HEAD_SECONDS, self.transport.close)
        return None

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade() and b"upgrade" in dict(self.headers):
            version = self.parser.get_http_version().encode()
            line = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)
            fields = (b"%b: %b" % field for field in self.headers if field[0] != b"upgrade")
            self._again = b"\r\n".join([line, *fields, b"", b""])
            return
        self._in_body = True
        if self._patience:
            self._patience.cancel()
            self._patience = None
        HttpToolsProtocol.on_headers_complete(self)

    def on_message_complete(self) -> None:
        if not self._again:
            self._in_body, self._head_bytes = False, 0
            self.scope[ARRIVED] = True  # type: ignore[literal-required]
            HttpToolsProtocol.on_message_complete(self)
