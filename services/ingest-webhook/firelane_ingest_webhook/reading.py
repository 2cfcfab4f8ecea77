"""Taking a body from the connection within limits of size, time and memory."""

import asyncio
import contextlib
import io
import zlib
from collections.abc import Mapping
from typing import Any

from firelane_ingest_webhook import answers
from firelane_ingest_webhook.answers import TurnedAway
from firelane_ingest_webhook.request import Request
from firelane_platform.service import Receive

PATIENCE_SECONDS = 10.0
SLOWEST_BYTES_A_SECOND = 64 * 1024
ROOM_BYTES = 64 * 1024 * 1024

_SMALL_BYTES = 64 * 1024
_MOST_GZIP_MEMBERS = 16
_LINGER_SECONDS = 2.0


class Room:
    """Bounds the bytes that requests hold together. One that finds no room waits, and so does its sender."""

    def __init__(self) -> None:
        self._held: dict[Request, int] = {}
        self._total = 0
        self._overdrawn: Request | None = None
        self._freed = asyncio.Event()

    async def take(self, request: Request, size: int) -> None:
        held = self._held[request] = self._held.get(request, 0) + size
        self._total += size
        # Small bodies have room of their own, so that large uploads cannot shut ordinary traffic out.
        most = ROOM_BYTES if held > _SMALL_BYTES else 2 * ROOM_BYTES
        if self._total > most:
            await self._wait(request, most)

    def release(self, request: Request, size: int) -> None:
        self._held[request] -= size
        self._total -= size
        self._freed.set()

    def leave(self, request: Request) -> None:
        self._total -= self._held.pop(request, 0)
        if self._overdrawn is request:
            self._overdrawn = None
        self._freed.set()

    async def _wait(self, request: Request, most: int) -> None:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while self._total > most:
                    # One may go on to its end: half-read bodies could otherwise wait for each other.
                    self._overdrawn = self._overdrawn or request
                    if self._overdrawn is request:
                        return
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            raise answers.unavailable("Too many large bodies are arriving at once.", "overloaded") from None


async def read(request: Request, receive: Receive, most: int, room: Room) -> None:
    """Fill in `wire` and `data`."""
    declared = int(request.headers.get("content-length", 0))
    if declared > most:
        raise answers.too_large("The body", most)
    if request.arrived_whole and 0 < declared <= _SMALL_BYTES:
        # No timer, which would cost more than the rest of reading.
        request.wire = request.data = _unwrapped(request, await receive())
        await room.take(request, len(request.wire))
    else:
        request.wire = request.data = await _arrived(request, receive, most, room)
    coding = request.headers.get("content-encoding", "").lower()
    if coding in ("gzip", "x-gzip") and request.wire:
        request.data = await _inflated(request, most, room)
    elif coding in ("br", "compress", "deflate", "zstd") or "," in coding:
        raise TurnedAway(415, "bad_payload", "Of the Content-Encodings, only gzip is supported.")


async def discard(receive: Receive) -> None:
    """Closing on unread bytes resets the connection, and a sender still writing would lose our answer."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while (await receive()).get("more_body"):
                pass


async def _arrived(request: Request, receive: Receive, most: int, room: Room) -> bytes:
    loop = asyncio.get_running_loop()
    body, patience = io.BytesIO(), PATIENCE_SECONDS
    while not request.complete:
        asked = loop.time()
        piece = await _piece(request, receive, patience)
        # Waiting uses patience up, and bytes earn it back.
        patience = min(PATIENCE_SECONDS, patience + asked - loop.time() + len(piece) / SLOWEST_BYTES_A_SECOND)
        if body.tell() + len(piece) > most:
            raise answers.too_large("The body", most)
        await room.take(request, body.write(piece))
    return body.getvalue()


async def _piece(request: Request, receive: Receive, patience: float) -> bytes:
    try:
        async with asyncio.timeout(patience):
            return _unwrapped(request, await receive())
    except TimeoutError:
        raise TurnedAway(408, "bad_payload", "The body stalled, or arrived too slowly.") from None


def _unwrapped(request: Request, message: Mapping[str, Any]) -> bytes:
    if message["type"] != "http.request":
        raise answers.bad_payload("the connection closed before its end")
    request.complete = not message.get("more_body")
    piece: bytes = message.get("body", b"")
    return piece


async def _inflated(request: Request, most: int, room: Room) -> bytes:
    await room.take(request, most)
    data = await asyncio.to_thread(_gunzip, request.wire, most)
    room.release(request, most - len(data))
    return data


def _gunzip(packed: bytes, most: int) -> bytes:
    """The gzip module would spend seconds on a body made of a million empty members."""
    data = b""
    with contextlib.suppress(zlib.error):
        for _ in range(_MOST_GZIP_MEMBERS):
            member = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
            data += member.decompress(packed, most + 1 - len(data))
            if len(data) > most:
                raise answers.too_large("The inflated body", most)
            if not (packed := member.unused_data) and member.eof:
                return data
    raise answers.bad_payload(f"it is not complete gzip data of at most {_MOST_GZIP_MEMBERS} members")
