"""A process that parses large mail, which would otherwise hold the interpreter lock for seconds.

Each side writes a count and then that many frames, each with its length. Large values travel as frames of
their own, so that neither pickling nor copying them stops the event loop.
"""

import asyncio
import contextlib
import pickle
import signal
import sys
from typing import BinaryIO

from firelane_ingest_email.reading.parsing import Options, Parsed, parse
from firelane_platform.outage import Unavailable

_CHUNK = 256 * 1024
_PATIENCE = 120
_IDLE_SECONDS = 30
_COMMAND = f"from {__name__} import serve; serve()"


class Worker:
    """Started when needed, and ended when idle so that its memory goes back. Takes one mail at a time."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._retiring: asyncio.Task[None] | None = None

    async def parse(self, raw: bytes, options: Options) -> Parsed:
        """Raises Unavailable."""
        async with self._turn:
            if self._retiring:
                self._retiring.cancel()
            try:
                async with asyncio.timeout(_PATIENCE):
                    head, content, *data = await self._ask([pickle.dumps(options), raw])
            except BaseException as error:
                await self._end()
                if isinstance(error, OSError | EOFError | RuntimeError):
                    raise Unavailable(f"The process that reads large mail failed: {error!r}") from error
                raise
            self._retiring = asyncio.create_task(self._retire())
        parsed: Parsed = pickle.loads(head)
        parsed.content = content
        parsed.files = [file._replace(data=each) for file, each in zip(parsed.files, data, strict=True)]
        return parsed

    async def close(self) -> None:
        if self._retiring:
            self._retiring.cancel()
        await self._end()

    async def _ask(self, frames: list[bytes]) -> list[bytes]:
        if self._process is None or self._process.returncode is not None:
            pipe = asyncio.subprocess.PIPE
            self._process = await asyncio.create_subprocess_exec(
                sys.executable, "-P", "-c", _COMMAND, stdin=pipe, stdout=pipe, limit=_CHUNK
            )
        writer, reader = self._process.stdin, self._process.stdout
        assert writer and reader
        writer.write(_number(len(frames)))
        for frame in frames:
            writer.write(_number(len(frame)))
            for start in range(0, len(frame), _CHUNK):
                writer.write(frame[start : start + _CHUNK])
                await writer.drain()
        return [await _frame(reader) for _ in range(int.from_bytes(await reader.readexactly(4)))]

    async def _retire(self) -> None:
        await asyncio.sleep(_IDLE_SECONDS)
        await self._end()

    async def _end(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


async def joined(pieces: list[bytes]) -> bytes:
    """A join of more than a megabyte gives up the interpreter lock, so a thread does it unnoticed."""
    if sum(map(len, pieces)) < 2**20:
        return b"".join(pieces)
    return await asyncio.to_thread(b"".join, pieces)


async def _frame(reader: asyncio.StreamReader) -> bytes:
    size = int.from_bytes(await reader.readexactly(4))
    return await joined([await reader.readexactly(min(_CHUNK, size - at)) for at in range(0, size, _CHUNK)])


def _number(value: int) -> bytes:
    return value.to_bytes(4)


def serve() -> None:
    """The worker's side. It ends when its input does."""
    # A signal to the whole process group must let the mail in hand finish.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    with contextlib.suppress(BrokenPipeError):
        while count := int.from_bytes(sys.stdin.buffer.read(4)):
            _answer(count, sys.stdin.buffer, sys.stdout.buffer)


def _answer(count: int, source: BinaryIO, sink: BinaryIO) -> None:
    options, raw = (source.read(int.from_bytes(source.read(4))) for _ in range(count))
    parsed = parse(raw, pickle.loads(options))
    large = [parsed.content, *(file.data for file in parsed.files)]
    parsed.content, parsed.files = b"", [file._replace(data=b"") for file in parsed.files]
    sink.write(_number(1 + len(large)))
    for frame in (pickle.dumps(parsed), *large):
        sink.writelines((_number(len(frame)), frame))
    sink.flush()
