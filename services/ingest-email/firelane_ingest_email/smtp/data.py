"""Reads what follows DATA in large pieces, where aiosmtpd would take it a line at a time."""

import asyncio
from collections.abc import AsyncIterator

# Only this ends a mail. Taking a bare line feed as well would let one mail smuggle in another.
_END = b"\r\n.\r\n"


async def pieces(reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
    """The mail, without its doubled dots. Whatever follows its end stays in `reader`."""
    # The line end of the DATA command goes back, so that the first line is like every other.
    reader._buffer[:0] = b"\r\n"  # type: ignore[attr-defined]
    tail, skipped, ended = b"", 2, False
    while not ended:
        try:
            piece, ended = (await reader.readuntil(_END))[:-3], True
        except asyncio.LimitOverrunError as overrun:
            piece = await reader.readexactly(overrun.consumed)
        stuffed = tail + piece
        yield stuffed.replace(b"\n..", b"\n.")[skipped:]
        tail = stuffed[-2:]
