"""One request and its answer, on a connection from aiohttp's pool and through aiohttp's parser.

ClientSession is left out: its work on cookies, proxies, tracing and payload types costs twice what the
exchange does, and it sends a GET, PUT or DELETE again after a disconnect. This leans on the interface of
`Connection.protocol`, which is why aiohttp is held to one minor version.
"""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

from aiohttp import StreamReader
from aiohttp.connector import Connection
from aiohttp.helpers import parse_mimetype

from firelane_platform.corking import Corked
from firelane_platform.egress.urls import Url

# Content-Security-Policy and Set-Cookie outgrow aiohttp's 8 KB.
_LONGEST_HEADER = 65_536
_DEFAULTS = {"accept": "*/*", "accept-encoding": "gzip, deflate", "user-agent": "Firelane"}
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


async def exchange(connection: Connection, head: bytes, body: bytes | None, max_bytes: int) -> Response:
    """Gives the connection back to its pool, or closes it."""
    protocol, transport = connection.protocol, connection.transport
    try:
        if protocol is None or transport is None or transport.is_closing():
            raise ConnectionResetError
        protocol.set_response_params(
            skip_payload=head.startswith(b"HEAD "), read_until_eof=True, max_field_size=_LONGEST_HEADER
        )
        Corked(transport).write(head + body if body else head)
        message, payload = await protocol.read()
        while message.code < 200 and message.code != 101:
            message, payload = await protocol.read()
        response = Response(
            message.code, _lowered(message.headers), await _read(payload, message.code, max_bytes)
        )
    except BaseException:
        if transport is not None:
            transport.abort()
        connection.close()
        raise
    if transport.get_write_buffer_size():
        # The server answered before it had the whole body.
        transport.abort()
        connection.close()
    else:
        connection.release()
    return response


def _lowered(headers: Mapping[str, str]) -> dict[str, str]:
    lowered: dict[str, str] = {}
    for spelling, value in headers.items():
        name = spelling.lower()
        lowered[name] = f"{lowered[name]}, {value}" if name in lowered else value
    return lowered


async def _read(payload: StreamReader, status: int, max_bytes: int) -> bytes:
    chunks, size = [], 0
    while not payload.at_eof():
        chunks.append(await payload.readany())
        size += len(chunks[-1])
        if size > max_bytes:
            raise Overflow(status)
    return b"".join(chunks)
