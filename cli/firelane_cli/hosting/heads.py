"""Limits on a request's line and headers, which uvicorn's httptools protocol would buffer without end."""

import asyncio
from typing import Any, cast

from firelane_cli.hosting.upgrades import DeclinedUpgrades
from firelane_platform.corking import Corked

MOST_BYTES = 512 * 1024
MOST_SECONDS = 30.0


class BoundedHeads(DeclinedUpgrades):
    _in_head = True
    _head_bytes = 0
    _patience: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, Corked(transport))
        self._patience = self.loop.call_later(MOST_SECONDS, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._patience:
            self._patience.cancel()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if not self._in_head or self.transport.is_closing():
            return
        self._head_bytes += len(data)
        self._patience = self._patience or self.loop.call_later(MOST_SECONDS, self.transport.close)
        if self._head_bytes > MOST_BYTES:
            self.send_400_response("The request's headers are too large.")

    def on_headers_complete(self) -> None:
        self._in_head, self._head_bytes = False, 0
        if self._patience:
            self._patience.cancel()
            self._patience = None
        super().on_headers_complete()

    def on_message_begin(self) -> None:
        self._in_head = True
        super().on_message_begin()
