"""Idle connections, by origin, so that one allowed for one name never serves another."""

import asyncio
import time

from yarl import URL

from firelane_platform.egress.exchange import Line

# Servers drop idle connections after as little as 2 s (Gunicorn), and a request that crosses with the close
# has an unknown outcome.
_KEEP_SECONDS = 1.5


class Pool:
    def __init__(self) -> None:
        self._idle: dict[URL, list[tuple[float, Line]]] = {}
        self._sweep: asyncio.TimerHandle | None = None

    def take(self, origin: URL) -> Line | None:
        idle = self._idle.get(origin)
        while idle:
            until, line = idle.pop()
            if line.reusable and until > time.monotonic():
                return line
            line.close()
        return None

    def keep(self, origin: URL, line: Line) -> None:
        if line.reusable:
            self._idle.setdefault(origin, []).append((time.monotonic() + _KEEP_SECONDS, line))
            self._sweep = self._sweep or asyncio.get_running_loop().call_later(_KEEP_SECONDS, self._drop_old)

    def close(self) -> None:
        self._drop_old(float("inf"))

    def _drop_old(self, now: float | None = None) -> None:
        now = now or time.monotonic()
        for idle in self._idle.values():
            while idle and idle[0][0] <= now:
                idle.pop(0)[1].close()
        self._idle = {origin: idle for origin, idle in self._idle.items() if idle}
        self._sweep = (
            asyncio.get_running_loop().call_later(_KEEP_SECONDS, self._drop_old) if self._idle else None
        )
