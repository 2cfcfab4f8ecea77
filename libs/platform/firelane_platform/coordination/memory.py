"""Coordination within one process."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import AsyncIterator

from cachetools import TLRUCache

from firelane_platform.coordination import Quota
from firelane_platform.coordination.window import Window

MOST_HINTS = 20_000
_FIRST_SWEEP = 1024


class MemoryCoordination:
    def __init__(self) -> None:
        self._windows: dict[tuple[str, float], Window] = {}
        self._sweep_at = _FIRST_SWEEP
        self._hints: TLRUCache[str, tuple[str, float]] = TLRUCache(
            MOST_HINTS, lambda _, hint, now: now + hint[1]
        )
        self._seen: TLRUCache[str, float] = TLRUCache(MOST_HINTS, lambda _, seconds, now: now + seconds)
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def take(self, name: str, limit: int, period: float) -> Quota:
        now = time.monotonic()
        window = self._windows.get((name, period))
        if window is None:
            self._sweep(now)
            window = self._windows[name, period] = Window(period)
        return window.take(limit, now)

    async def give_back(self, name: str, period: float) -> None:
        if window := self._windows.get((name, period)):
            window.give_back()

    async def recall(self, name: str) -> str | None:
        hint = self._hints.get(name)
        return hint[0] if hint else None

    def remember(self, name: str, value: str, seconds: float) -> None:
        if name not in self._hints:
            self._hints[name] = (value, seconds)

    def forget(self, name: str) -> None:
        self._hints.pop(name, None)

    async def first(self, name: str, seconds: float) -> bool:
        if name in self._seen:
            return False
        self._seen[name] = seconds
        return True

    @contextlib.asynccontextmanager
    async def lease(self, name: str, seconds: float) -> AsyncIterator[asyncio.Event]:
        async with self._locks.setdefault(name, asyncio.Lock()):
            yield asyncio.Event()

    async def check(self) -> None:
        """Memory is never away."""

    async def close(self) -> None:
        """Nothing is open."""

    def _sweep(self, now: float) -> None:
        """Drop idle windows whenever their number has doubled. Evicting a live one would reset its limit."""
        if len(self._windows) >= self._sweep_at:
            self._windows = {key: window for key, window in self._windows.items() if not window.idle(now)}
            self._sweep_at = max(_FIRST_SWEEP, 2 * len(self._windows))
