"""Holding back socket writes until the event loop's turn ends.

A response's head and body then share one system call. And the calls of a whole batch come together, where
one in the middle of each request's Python would push that code out of the processor's caches every time.
"""

import asyncio
from typing import Any


class Corked:
    """Stands in for a transport."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._call_soon = asyncio.get_running_loop().call_soon
        self._held: list[bytes] = []
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._held:
            self._call_soon(self._flush)
        self._held.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _flush(self) -> None:
        held, self._held = self._held, []
        if held and not self.is_closing():
            self._transport.write(b"".join(held))
