"""Requests and answers on one connection, parsed by httptools.

aiohttp makes the connection. Its session, streams and pool are left out: together they cost several times
what the exchange does, and they send a GET, PUT or DELETE again after a disconnect.
"""

import asyncio
import base64
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

import httptools
from aiohttp.helpers import parse_mimetype

from firelane_platform.corking import Corked
from firelane_platform.egress.urls import Url

_LONGEST_HEAD = 256 * 1024
_DEFAULTS = {"accept": "*/*", "accept-encoding": "gzip", "user-agent": "Firelane"}
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_WITH_BODY = ("POST", "PUT", "PATCH")


class Overflow(Exception):
    """The answer's body is over the cap."""

    def __init__(self, status: int) -> None:
        self.status = status


@dataclass(slots=True)
class Response:
    status: int
    headers: dict[str, str]
    """Names are in lower case, and repeated headers are joined with commas."""
    body: bytes

    @property
    def charset(self) -> str | None:
        return parse_mimetype(self.headers.get("content-type", "")).parameters.get("charset")


def head(method: str, url: Url, headers: Mapping[str, str], body: bytes | None) -> bytes:
    """`headers` are checked already, and their names are in lower case."""
    fields = {"host": url.origin.host_port_subcomponent, **_DEFAULTS, **headers}
    if url.user:
        user = url.user if ":" in url.user else f"{url.user}:"
        fields["authorization"] = f"Basic {base64.b64encode(unquote_to_bytes(user)).decode()}"
    if body is not None or method in _WITH_BODY:
        fields["content-length"] = str(len(body or b""))
    lines = "".join([f"{name.title()}: {value}\r\n" for name, value in fields.items()])
    return f"{method} {url.target} HTTP/1.1\r\n{lines}\r\n".encode()


class Line(asyncio.Protocol):
    """Takes over `transport`, and carries one exchange at a time."""

    def __init__(self, transport: asyncio.Transport, on_close: Callable[[], None]) -> None:
        self.reusable = False
        self._transport = transport
        self._writer = Corked(transport)
        self._on_close = on_close
        self._loop = asyncio.get_running_loop()
        self._answer: asyncio.Future[Response] | None = None
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )
        self.on_message_begin()
        transport.set_protocol(self)

    async def exchange(self, head: bytes, body: bytes | None, max_bytes: int, deadline: float) -> Response:
        """Raises Overflow, OSError or ValueError, and the connection is then closed."""
        answer: asyncio.Future[Response] = self._loop.create_future()
        self._answer = answer
        self.reusable, self._bodiless, self._max_bytes = False, head.startswith(b"HEAD "), max_bytes
        self._head_bytes = self._status = 0
        timer = self._loop.call_at(deadline, self._time_out)
        try:
            self._writer.write(head + body if body else head)
            return await answer
        finally:
            timer.cancel()
            self._answer = None
            if not self.reusable:
                self.close()

    def close(self) -> None:
        self.reusable = False
        self._transport.abort()
        self._on_close()

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._fail(ValueError())
        if self._answer is None:
            self.close()
        elif not self._status:
            self._head_bytes += len(data)
            if self._head_bytes > _LONGEST_HEAD:
                self._fail(ValueError())

    def connection_lost(self, exc: Exception | None) -> None:
        framed = "content-length" in self._headers or "chunked" in self._headers.get("transfer-encoding", "")
        if self._status >= 200 and not framed and exc is None:
            self._finish(False)
        self._fail(exc or ConnectionError())

    def on_message_begin(self) -> None:
        # A second answer to one request must not pass for the answer to the next.
        self.reusable = False
        self._status = self._size = 0
        self._headers: dict[str, str] = {}
        self._chunks: list[bytes] = []

    def on_header(self, name: bytes, value: bytes) -> None:
        key, text = name.decode("latin-1").lower(), value.decode(errors="replace").strip()
        self._headers[key] = f"{self._headers[key]}, {text}" if key in self._headers else text

    def on_headers_complete(self) -> None:
        self._status = self._parser.get_status_code()
        # The parser cannot be told that the body which these headers describe will not come.
        if self._bodiless and self._status >= 200:
            self._finish(False)

    def on_body(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size > self._max_bytes:
            self._fail(Overflow(self._status))
        else:
            self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        if self._status >= 200:
            # With bytes still unsent, the server has answered before it had the whole body.
            self._finish(self._parser.should_keep_alive() and not self._transport.get_write_buffer_size())
        else:
            self._status = 0

    def _finish(self, reusable: bool) -> None:
        if self._answer is None or self._answer.done():
            return None
        body = b"".join(self._chunks)
        self._chunks = []
        if body and self._headers.get("content-encoding", "").lower() in ("gzip", "deflate"):
            try:
                body = zlib.decompressobj(wbits=_GZIP_OR_ZLIB).decompress(body, self._max_bytes + 1)
            except zlib.error:
                return self._fail(ValueError())
        if len(body) > self._max_bytes:
            return self._fail(Overflow(self._status))
        self.reusable = reusable
        return self._answer.set_result(Response(self._status, self._headers, body))

    def _time_out(self) -> None:
        self._fail(TimeoutError())

    def _fail(self, error: Exception) -> None:
        self.close()
        if self._answer is not None and not self._answer.done():
            self._answer.set_exception(error)
