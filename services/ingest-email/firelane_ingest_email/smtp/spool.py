"""Where a mail is while it arrives. Large ones wait on disk, so that slow senders hold no memory."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator
from typing import BinaryIO

from firelane_ingest_email.envelope import MAX_BYTES
from firelane_platform.outage import Unavailable

_IN_MEMORY = 256 * 1024
_ON_DISK = 2 * 2**30


class Room:
    """What all connections share."""

    def __init__(self) -> None:
        self.spooled = 0
        self._loaded = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @contextlib.asynccontextmanager
    async def for_loading(self, size: int) -> AsyncIterator[None]:
        """Large mails take turns, so that those in memory add up to one of the largest at most."""
        async with self._queue:
            while self._loaded + size > MAX_BYTES:
                self._freed.clear()
                await self._freed.wait()
            self._loaded += size
        try:
            yield
        finally:
            self._loaded -= size
            self._freed.set()


class Spool:
    """Takes all that is added without raising, because a refusal must wait for the end of the mail."""

    def __init__(self, room: Room) -> None:
        self.size = 0
        self._room = room
        self._pieces: list[bytes] = []
        self._file: BinaryIO | None = None
        self._written = 0
        self._failure: str | None = None

    async def add(self, piece: bytes) -> None:
        self.size += len(piece)
        if self.size > MAX_BYTES or self._failure:
            self.close()
            return
        self._pieces.append(piece)
        if self.size - self._written > _IN_MEMORY:
            await self._flush()

    @contextlib.asynccontextmanager
    async def loaded(self) -> AsyncIterator[bytes]:
        """Raises Unavailable."""
        if self._file and not self._failure:
            await self._flush()
        if self._failure:
            raise Unavailable(self._failure)
        if self._file is None:
            yield b"".join(self._pieces)
            return
        async with self._room.for_loading(self.size):
            self._file.seek(0)
            yield await asyncio.to_thread(self._file.read, self.size)

    def close(self) -> None:
        self._room.spooled -= self._written
        self._written, self._pieces = 0, []
        if file := self._file:
            self._file = None
            asyncio.get_running_loop().run_in_executor(None, _discard, file)

    async def _flush(self) -> None:
        data, self._pieces = b"".join(self._pieces), []
        self._written += len(data)
        self._room.spooled += len(data)
        if self._room.spooled > _ON_DISK:
            self._failure = "Too much large mail is arriving at once"
            return
        try:
            await asyncio.to_thread(self._write, data)
        except OSError as error:
            self._failure = f"A large mail could not be written to the temporary folder: {error.strerror}"

    def _write(self, data: bytes) -> None:
        self._file = file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        file.write(data)
        file.flush()


def _discard(file: BinaryIO) -> None:
    with contextlib.suppress(OSError):
        file.close()
