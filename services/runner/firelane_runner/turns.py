"""Keeping many runs from filling the database's few connections, which leases and checkpoints also need."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from weakref import WeakValueDictionary


class Turns:
    """At most `most` hold a turn, and `each` for one key. So a key with a long queue delays others little."""

    def __init__(self, most: int, each: int) -> None:
        self._all = asyncio.Semaphore(most)
        self._each = each
        self._by_key: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @contextlib.asynccontextmanager
    async def take(self, key: str) -> AsyncIterator[None]:
        async with self._by_key.setdefault(key, asyncio.Semaphore(self._each)), self._all:
            yield
